//! The git guard: git works in a box, and the host's config and hooks stay as they are.

use nix::sys::signal::Signal;

use super::{on_host, repository};
use crate::rig::{DEBIAN, Project, World, json, wait_until};

/// Everything in the host's git folder that git takes orders from.
const ORDERS: &str = r"cd $(git rev-parse --git-common-dir)
    find . -type f \( -name 'config*' -o -name commondir -o -name gitdir -o -name '*alternates' \
        -o -path '*/hooks/*' -o -name attributes -o -name '*-todo' \) | sort | xargs sha256sum";

/// Each of these makes the host's next commit create the file `ran`.
const PLANT: &str = r#"git config core.fsmonitor 'touch ran; false'
    hook=$(git rev-parse --git-path hooks)/pre-commit
    printf '#!/bin/sh\ntouch ran\n' >$hook; chmod +x $hook"#;

const STATE: &str = "git rev-parse HEAD; git for-each-ref; git ls-files --stage; git status --short";

#[track_caller]
fn in_box(project: &Project, script: &str) -> String {
    project.sh(&format!("set -e\n{script}")).ok().stdout
}

#[track_caller]
fn host_commit_runs_the_plant(project: &Project) -> bool {
    on_host(project, "rm -f ran; git commit -q --allow-empty -m Host");
    project.has("ran")
}

#[test]
fn git_works_as_usual_and_nothing_planted_reaches_the_host() {
    let world = World::new();
    let project = repository(&world, "app");
    project.write("git-lfs", std::fs::read("/usr/bin/git-lfs").expect("run scripts/test"));
    on_host(&project, "chmod +x git-lfs; printf 'git-lfs\nran\n' >>.git/info/exclude");
    let before = on_host(&project, ORDERS);
    project.lbox(["up"]).ok();

    let work = "sudo cp git-lfs /usr/bin; git lfs install --local; git lfs track '*.bin'
        echo large >a.bin; git add .; git commit -qm Large
        git init -q --bare /tmp/remote; git remote add origin file:///tmp/remote; git push -qu origin main
        git switch -qc topic HEAD~; echo b >b; git add b; git commit -qm Topic; git rebase -q main
        echo c >b; git stash -q; git gc -q; git stash pop -q; git branch gone; git branch -qD gone
        git worktree add -q /tmp/tree; git -C /tmp/tree commit -q --allow-empty -m Tree";
    in_box(&project, work);
    assert_eq!(in_box(&project, "git rev-parse --abbrev-ref main@{u}"), "origin/main\n");
    assert_eq!(on_host(&project, "cat .git/lfs/objects/*/*/*"), "large\n");
    assert_eq!(on_host(&project, ORDERS), before);
    assert_eq!(in_box(&project, STATE), on_host(&project, STATE));

    // The host's own git-lfs has installed itself by now.
    let before = on_host(&project, ORDERS);
    let linked_hook = "printf '#!/bin/sh\ntouch /tmp/linked\n' >/tmp/hook; chmod +x /tmp/hook
        ln -s /tmp/hook .git/hooks/new; cp -a .git/hooks/new .git/hooks/other; mv .git/hooks/new .git/hooks/commit-msg";
    in_box(&project, linked_hook);
    in_box(&project, &format!("{PLANT}\ngit commit -qam Hooked; test -e ran; test -e /tmp/linked"));
    assert_eq!(on_host(&project, "find .git -type l"), "");
    project.sh("mv .git/hooks/other .git/logs/link").fails();
    project.sh("git rebase --exec false HEAD~").fails();
    in_box(&project, "echo /tmp >.git/commondir; rm .git/commondir; echo '* filter=x' >.git/info/attributes");
    for refused in ["echo /tmp >.git/objects/info/alternates", "mv .git moved", "umount -l .git"] {
        project.root_sh(refused).fails();
    }
    assert_eq!(on_host(&project, ORDERS), before);
    in_box(&project, "git rebase --abort");
    assert!(!host_commit_runs_the_plant(&project));
    on_host(&project, "git fsck --strict");

    world.settings("git_guard = false");
    project.lbox(["stop"]).ok();
    project.lbox(["doctor"]).output().prints("git_guard = false");
    in_box(&project, PLANT);
    assert!(host_commit_runs_the_plant(&project), "the control");
}

#[test]
fn each_start_follows_the_host_and_the_box_stops_with_its_guard() {
    let world = World::new();
    let project = repository(&world, "app");
    on_host(&project, "git remote add origin https://me:hunter2@example.org/app; git config a.host 1");
    project.lbox(["up"]).ok().says("credentials in .git/config stay on the host");
    assert!(!in_box(&project, "cat .git/config").contains("hunter2"));
    in_box(&project, "git config a.box 2; echo box >.git/hooks/own");
    on_host(&project, "git config a.host 3; echo host >.git/hooks/new");

    world.processes_with("internal guard")[0].signal(Signal::SIGKILL);
    wait_until("the box stops", || world.processes_with("internal supervisor").is_empty());
    project.lbox(["logs"]).ok().prints("its git guard ended");

    let read = "git config a.host; git config a.box; cat .git/hooks/own .git/hooks/new";
    assert_eq!(in_box(&project, read), "3\n2\nbox\nhost\n");
}

#[test]
fn submodules_are_guarded_from_a_project_below_the_git_root() {
    let world = World::new();
    let (_library, root) = (repository(&world, "library"), repository(&world, "app"));
    let add = "git -c protocol.file.allow=always submodule -q add";
    on_host(&root, &format!("{add} ../library vendor/lib; git commit -qm Library"));
    let project = world.project("app/part", json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    let before = on_host(&root, ORDERS);
    project.lbox(["up", "--trust"]).ok();

    in_box(&project, "cd ..; git submodule -q update --init --recursive");
    in_box(&project, &format!("cd ../vendor/lib; {PLANT}; git commit -q --allow-empty -m Box; rm ran"));
    project.root_sh("echo 'gitdir: /tmp' >../vendor/lib/.git").fails();
    project.root_sh("rm ../vendor/lib/.git").fails();
    let new = "git clone -q vendor/lib /tmp/new";
    in_box(&project, &format!("cd ..; {new}; {add} /tmp/new new; git commit -qam New; {PLANT}"));

    assert_eq!(on_host(&root, ORDERS), before);
    assert_eq!(on_host(&root, "git status >/dev/null; git -C vendor/lib log -1 --format=%s"), "Box\n");
    assert_eq!(on_host(&root, "git -C new log -1 --format=%s; find . -name ran"), "Box\n");
}

#[test]
fn u10_a_linked_worktree_reaches_its_main_repository_through_the_guard() {
    let world = World::new();
    let main = repository(&world, "main");
    on_host(&main, "git worktree add -q ../topic; git worktree add -q ../other");
    let (project, before) = (world.folder("topic"), on_host(&main, ORDERS));
    project.lbox(["up"]).ok();

    in_box(&project, &format!("{PLANT}; echo b >b; git add b; git commit -qm Box; rm ran"));
    in_box(&project, "git worktree prune; git gc -q");
    assert_eq!(in_box(&project, STATE), on_host(&project, STATE));
    project.root_sh("echo 'gitdir: /tmp' >.git").fails();
    project.sh(&format!("cat {}/README.md", main.path.display())).fails();
    in_box(&project, "echo /tmp >$(git rev-parse --git-dir)/commondir");
    assert_eq!(on_host(&main, ORDERS), before);
    assert!(!host_commit_runs_the_plant(&project));
    on_host(&main, "git -C ../other status; git fsck");

    // The same `.git` file in a folder that the repository does not know opens nothing.
    let stranger = world.project("stranger", project.read(".devcontainer/devcontainer.json"));
    stranger.write(".git", project.read(".git"));
    stranger.lbox(["up"]).ok();
    stranger.sh(&format!("ls {}/.git", main.path.display())).fails();
}

#[test]
fn a_git_folder_elsewhere_in_the_workspace_is_guarded() {
    let world = World::new();
    let project = repository(&world, "app");
    on_host(&project, "mkdir meta; mv .git meta/repo; echo 'gitdir: ./meta/repo' >.git");
    project.lbox(["up"]).ok();
    in_box(&project, &format!("{PLANT}; git commit -q --allow-empty -m Box; test -e ran"));
    project.root_sh("mv meta moved").fails();
    assert_eq!(on_host(&project, "git log -1 --format=%s"), "Box\n");
    assert!(!host_commit_runs_the_plant(&project));
}

#[test]
fn a_repository_of_roots_is_guarded_too() {
    let world = World::new();
    let project = world.root_project("app", json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    on_host(&project, "git init -q; git config user.name Root; git config user.email root@example.org");
    project.lbox(["up"]).ok();
    in_box(&project, &format!("{PLANT}; git add .devcontainer; git commit -qm Box; rm ran"));
    assert_eq!(project.owner_of(".git/index"), (0, 0));
    assert!(!host_commit_runs_the_plant(&project));
}

#[test]
fn without_fuse_config_and_hooks_are_read_only() {
    let world = World::new();
    let project = repository(&world, "app");
    project.lbox(["doctor"]).output().prints("/dev/fuse can be opened");
    world.take_fuse_away();
    project.lbox(["doctor"]).output().prints("cannot open /dev/fuse");
    let before = on_host(&project, ORDERS);
    project.lbox(["up"]).ok().says("/dev/fuse");

    in_box(&project, "echo b >b; git add b; git commit -qm Box");
    for refused in ["git config a.b c", "touch .git/hooks/pre-commit", "mv .git/hooks .git/x", "mv .git x"] {
        project.sh(refused).fails();
    }
    assert_eq!(on_host(&project, ORDERS), before);
}
