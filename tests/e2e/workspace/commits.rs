//! Commits in review mode, and what `rm` and `rebuild` do about work that was not applied.

use super::{on_host, repository};
use crate::rig::*;

const COMMIT: &str = "commit() { echo $1 >$1; git add $1; git commit -qm $1; }";

fn in_box(project: &Project, script: &str) {
    project.sh(&format!("set -e; {COMMIT}; {script}")).env("LBOX_NAME", "fix").ok();
}

fn lbox(project: &Project, words: &str) -> Run {
    project.lbox(words.split(' ')).env("LBOX_NAME", "fix")
}

fn subjects(project: &Project, branch: &str) -> String {
    on_host(project, &format!("git log --format=%s {branch} -- | xargs")).trim().into()
}

#[test]
fn apply_names_what_the_host_would_run_from_a_commit() {
    let world = World::new();
    let project = repository(&world, "app");
    lbox(&project, "up --review").ok();
    in_box(&project, "commit plain");
    lbox(&project, "rm").fails().says("run `lbox stop app-fix` first");
    lbox(&project, "stop").ok();
    assert!(!lbox(&project, "apply").ok().stderr.contains("may run"));

    in_box(&project, "commit .envrc; rm .envrc; commit later");
    lbox(&project, "stop").ok();
    lbox(&project, "apply").ok().says("lbox/fix has files that the host may run by itself: .envrc;");
    assert!(!project.has(".envrc"));
}

#[test]
fn commits_land_on_a_branch_and_no_branch_loses_any() {
    let world = World::new();
    let project = repository(&world, "app");
    lbox(&project, "up --review").ok();
    in_box(
        &project,
        "commit a; git gc -q; commit b; git checkout -qb side/x; commit c; git checkout -q main",
    );
    lbox(&project, "stop").ok();
    lbox(&project, "diff").ok().says("new commits on main, side/x");
    lbox(&project, "apply").ok().says("2 commits").says("lbox/fix");
    assert_eq!(subjects(&project, "lbox/fix"), "b a First");
    assert_eq!(subjects(&project, "lbox/fix_side-x"), "c b a First");
    assert!(!lbox(&project, "diff").ok().stderr.contains("commits"));

    in_box(&project, "commit d");
    lbox(&project, "stop").ok();
    lbox(&project, "apply").ok();
    in_box(&project, "git commit -q --amend -m e");
    lbox(&project, "stop").ok();
    lbox(&project, "apply").ok().says("lbox/fix.2");
    on_host(&project, "git worktree add -q ../beside lbox/fix.2");
    in_box(&project, "commit f; git worktree add -q --detach /tmp/aside; cd /tmp/aside; commit g");
    lbox(&project, "stop").ok();
    lbox(&project, "apply").ok().says("lbox/fix.3");
    for (branch, expected) in [
        ("main", "First"),
        ("lbox/fix", "d b a First"),
        ("lbox/fix.2", "e b a First"),
        ("lbox/fix.3", "f e b a First"),
        ("lbox/fix_worktrees-aside-HEAD", "g f e b a First"),
    ] {
        assert_eq!(subjects(&project, branch), expected);
    }
    assert_eq!(on_host(&project, "git fsck --strict --no-progress 2>&1; find .git -name 'tmp_*'"), "");
    lbox(&project, "rm").ok();
}

#[test]
fn p15_no_host_git_heeds_the_box_and_bad_objects_stay_out() {
    let world = World::new();
    let project = repository(&world, "app");
    let ran = world.user.home.join("ran");
    let hook = format!(
        "h=.git/hooks/reference-transaction; printf '#!/bin/sh\\ntouch {}\\n' >$h; chmod +x $h",
        ran.display()
    );
    lbox(&project, "up --review").ok();
    let bad = "tree=$(printf '040000 tree %s\\t.git\\n' $(git rev-parse HEAD:) | git mktree)
        git branch bad $(git commit-tree -p HEAD -m bad $tree)";
    let odd = "mkfifo .git/refs/heads/pipe .git/objects/pack/x.pack; ln -s /dev/zero .git/packed-refs
        mkdir -p .git/objects/00; echo junk >.git/objects/00/$(printf %038d 0)";
    in_box(&project, &format!("commit a; {bad}; {hook}; git config core.fsmonitor $h; {odd}"));
    lbox(&project, "stop").ok();
    // As an unguarded box could have left it.
    on_host(&project, &hook);
    let configured = format!("git config hook.a=b.command 'touch {} #'", ran.display());
    on_host(&project, &format!("{configured}; git config hook.a=b.event reference-transaction"));

    lbox(&project, "apply").fails().says("hasDotgit");
    assert_eq!(on_host(&project, "git branch --format='%(refname:short)'"), "lbox/fix\nmain\n");
    assert_eq!(on_host(&project, "git fsck --strict --no-progress 2>&1"), "");
    assert!(!ran.exists() && !project.read(".git/config").contains("fsmonitor"));
    on_host(&project, "git branch control");
    assert!(ran.exists());
}

#[test]
fn rebuild_keeps_unapplied_work_and_rm_asks() {
    let world = World::new();
    let project = repository(&world, "app");
    lbox(&project, "up --review").ok();
    in_box(&project, "git commit -q --allow-empty -m Empty");
    lbox(&project, "stop").ok();
    lbox(&project, "rm").fails().says("new commits on main").says("--force");

    in_box(&project, "echo work >draft");
    lbox(&project, "rebuild").ok();
    in_box(&project, "grep work draft; git log -1 | grep Empty");
    lbox(&project, "stop").ok();
    assert_eq!(lbox(&project, "rm").terminal().expect("1 changed file").send("\r").wait(), 1);
    assert_eq!(lbox(&project, "rm").terminal().expect("1 changed file").send("y\r").wait(), 0);

    lbox(&project, "up --review").ok();
    in_box(&project, "test ! -e draft; touch draft");
    lbox(&project, "rm --force").ok();
    assert!(!project.has("draft"));
}

#[test]
fn u10_a_linked_worktree_has_git_and_its_repository_stays_as_it_is() {
    const STATE: &str = "find .git -printf '%p %C@\\n' | sort";
    let world = World::new();
    let (_library, main) = (repository(&world, "library"), repository(&world, "main"));
    let prepare = "submodule='git -c protocol.file.allow=always submodule -q'
        $submodule add ../library lib; git commit -q --amend -m First; git worktree add -q ../topic
        (cd ../topic; $submodule update --init); git remote add origin https://me:hunter2@example.org/app";
    on_host(&main, prepare);
    let (project, before) = (world.folder("topic"), on_host(&main, STATE));
    lbox(&project, "up --review").ok();
    in_box(&project, "commit a; git config a.b c; git gc -q; git switch -qc side; commit b; git fsck");
    in_box(
        &project,
        "git remote get-url origin | grep -v hunter2; git submodule update; cd lib; commit inner",
    );
    lbox(&project, "diff").ok().says("new commits on side, topic");
    assert_eq!(on_host(&main, STATE), before);

    lbox(&project, "apply").ok();
    assert_eq!([subjects(&main, "lbox/fix"), subjects(&main, "topic")], ["b a First", "First"]);
    assert_eq!(on_host(&project, "git -C lib show lbox/fix:inner"), "inner\n");
    in_box(&project, "git commit -q --allow-empty -m c; git log -1 --format=%D | grep side");
    lbox(&project, "stop").ok();
    lbox(&project, "rm").fails().says("new commits on side");
    lbox(&project, "discard --force").ok();
    in_box(&project, "git branch --show-current | grep topic");
}

#[test]
fn lfs_objects_tags_stashes_and_submodule_commits_come_out() {
    let world = World::new();
    let (_library, project) = (repository(&world, "library"), repository(&world, "app"));
    project.write("git-lfs", std::fs::read("/usr/bin/git-lfs").expect("run scripts/test"));
    let prepare = "chmod +x git-lfs; echo git-lfs >>.git/info/exclude; git tag old
        git -c protocol.file.allow=always submodule -q add ../library vendor/lib; git commit -qm Library";
    on_host(&project, prepare);
    lbox(&project, "up --review").ok();
    let work =
        "sudo cp git-lfs /usr/bin; git lfs install --local; git lfs track '*.bin'; git add .gitattributes
        commit a.bin; git tag -am Release v1; git pack-refs --all; (cd vendor/lib; commit inner)
        for it in 1 2; do echo $it >README.md; git stash -q; done
        cp .git/lfs/objects/*/*/* /tmp/sound; for it in .git/lfs/objects/*/*/*; do echo forged >$it; done";
    in_box(&project, work);
    let pending = "main, stash, stash@{1}, main in the submodule vendor/lib and new tags/v1";
    lbox(&project, "diff").ok().says(pending);
    lbox(&project, "apply").fails().says("does not match its hash");
    assert_eq!(on_host(&project, "git for-each-ref 'refs/*/lbox' refs/lbox; find .git/lfs -type f"), "");

    in_box(&project, "cp /tmp/sound .git/lfs/objects/*/*/*");
    lbox(&project, "apply").ok().says("lbox/fix, with 1 LFS object").says("as lbox/fix/tags/v1");
    let read = "cat .git/lfs/objects/*/*/*; git tag; git cat-file -t lbox/fix/tags/v1
        git show lbox/fix_stash:README.md lbox/fix_stash-1:README.md; git -C vendor/lib show lbox/fix:inner";
    assert_eq!(on_host(&project, read), "a.bin\nold\ntag\n2\n1\ninner\n");
    lbox(&project, "rm").ok();
}
