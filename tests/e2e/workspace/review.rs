//! `--review`, `lbox diff` and `lbox discard`.

use super::{on_host, repository};
use crate::rig::*;

/// Every name with its change time, which any write moves.
const STATE: &str = "find . -printf '%p %C@\\n' | sort";
/// What git would know of each file.
const FILES: &str = r#"find . -type l -print -exec readlink {} ';' \
    -o -type f -exec sh -c 'printf "%s %s\n" "$(md5sum < "$0")" "$0"' {} ';' -perm -100 -print | LC_ALL=C sort"#;

fn reviewed<'a>(world: &'a World, files: &str) -> Project<'a> {
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    on_host(&project, files);
    project.lbox(["up", "--review"]).ok();
    project
}

/// The paths in `lbox diff --json` for which `key` is set.
#[track_caller]
fn listed(project: &Project, key: &str) -> String {
    let report = project.lbox(["diff", "--json"]).ok().json();
    let changes = report["changes"].as_array().unwrap().iter();
    let having = changes.filter(|change| !change[key].is_null() && change[key] != false);
    having.map(|change| change["path"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn no_container_changes_the_workspace_through_any_mount() {
    let world = World::new();
    world.settings(&format!(
        "network.hosts.'registry.test' = '127.0.0.1'\nregistries.plain_http = ['registry.test:5000']\n\
         engine.docker_path = {}",
        json!(cached("docker"))
    ));
    let config = json!({
        "dockerComposeFile": "compose.yml", "service": "app", "workspaceFolder": "/workspace", "remoteUser": "root",
    });
    let project = world.project("outer/shop", config);
    let compose = format!(
        "services:
  app:
    image: {BUSYBOX}
    command: sleep 1000
    volumes: ['..:/workspace', '../data:/data', '../missing:/missing', 'cache:/workspace/cache']
  other: {{ image: {BUSYBOX}, command: sleep 1000, privileged: true, volumes: ['../data:/data'] }}
volumes: {{ cache: }}"
    );
    let around = world.user.home.join("outer");
    project.write(".devcontainer/compose.yml", compose);
    project.write("data/file", "host\n");
    let mounts = format!("mounts = ['{}:/around']", around.display());
    let settings = world.user.home.join(".config/lbox/config.toml");
    world.user.write(&settings, format!("{mounts}\n{}", std::fs::read_to_string(&settings).unwrap()));
    on_host(&project, "git init -q");
    let before = on_host(&project, STATE);

    let write = || {
        let own = "set -e; echo > .git/HEAD.copy; echo app >> /data/file; echo > /missing/new; echo > /around/shop/around
            docker run --rm --privileged -v $PWD:/x registry.test:5000/busybox sh -c 'echo > /x/nested'";
        project.sh(own).ok();
        project.lbox(["exec", "--service", "other", "--", "sh", "-c", "echo other >> /data/file"]).ok();
    };
    project.lbox(["up", "--review", "--trust"]).ok();
    write();
    project.sh("mv /around/shop /around/moved").fails();
    assert_eq!(project.sh("cat data/file").ok().stdout, "host\napp\nother\n");
    assert_eq!(listed(&project, "path"), "around data/file missing/new nested");
    project.lbox(["stop"]).ok();
    project.sh("echo > remembered").ok();
    assert_eq!(on_host(&project, STATE), before);

    project.lbox(["up", "--no-review", "--trust"]).ok().says("kept aside");
    assert_eq!(listed(&project, "path"), "around data/file missing/new nested remembered");
    write();
    assert_eq!(project.read("data/file"), "host\napp\nother\n");
    assert!(project.has("nested") && project.has("around") && project.has("missing/new"));
}

#[test]
fn git_applies_the_diff_and_gets_the_boxs_files() {
    let world = World::new();
    let project = reviewed(
        &world,
        "mkdir -p gone/deep again was-folder; seq 100 > long; seq 200 300 > moved; seq 400 500 > reworked
        for name in same mode to-link was-file gone/deep/a again/b again/c was-folder/d; do echo $name > $name; done
        printf 'a\\0b' > binary; printf 'no\\rend' > 'two words'; ln -s same link",
    );
    project.lbox(["diff"]).ok().says("No changes");
    let edits = r#"set -e; sed -i '1d; s/^50$/half/; $a end' long; mv moved there; mv reworked anew; echo 501 >> anew
        touch same empty; chmod +x mode; ln -sf /etc/passwd to-link; ln -sf long link; mkfifo pipe
        rm -r gone again was-file was-folder; mkdir again was-file; echo again/b > again/b; echo x > was-file/x
        echo y > was-folder; head -c 999 /bin/busybox > binary; printf ' yet' >> 'two words'
        printf '\033[2Jloud\n' > "$(printf 'odd\033\n\377"')"; echo 'use it' > .envrc"#;
    project.sh(edits).ok();

    let diff = project.lbox(["diff"]).ok().says("the host may run .envrc");
    let diff =
        diff.prints("rename from moved\nrename to there").prints("rename from reworked\nrename to anew");
    let diff = diff.prints("old mode 100644\nnew mode 100755").prints("@@ -1,4 +1,3 @@\n-1\n 2\n");
    for unwanted in ["a/same", "again/b", "pipe", "root:", "\x1b"] {
        assert!(!diff.stdout.contains(unwanted), "{unwanted:?} in {diff}");
    }
    let apply = format!(
        "cp -a . ../copy; {} diff > ../patch; cd ../copy; git apply ../patch",
        world.binary().display()
    );
    assert_eq!(on_host(&project, &format!("{apply}; {FILES}")), project.sh(FILES).ok().stdout);

    let mut terminal = project.lbox(["diff"]).terminal();
    terminal.expect("Binary files a/binary and b/binary differ").expect(r"+\u{1b}[2Jloud");
    assert_eq!(terminal.wait(), 0);
    let stat = project.lbox(["diff", "--stat", "../long", "."]).dir("gone").ok().stdout;
    assert_eq!(
        stat,
        " gone/deep/a | 1 -\n long        | 4 ++--\n 2 files changed, 2 insertions(+), 3 deletions(-)\n"
    );
    project.lbox(["diff", "../copy"]).fails().says("is not in the workspace");
}

#[test]
fn the_hosts_ignore_files_decide_and_its_edits_are_noticed() {
    let world = World::new();
    let project = reviewed(
        &world,
        "echo \u{feff}out/ > .gitignore; mkdir out
        for name in before after twice replaced deleted stopped calm out/old; do echo 0 > $name; done",
    );
    project.sh("cat replaced; echo box | tee -a after twice deleted stopped calm made out/old out/new").ok();
    on_host(&project, "echo host | tee -a before after twice made; sed -i s/0/host/ replaced; rm deleted");
    project.sh("sleep 0.05; echo box | tee -a before replaced; sed -i s/box/again/ twice; echo calm >> .gitignore").ok();
    assert_eq!(listed(&project, "hostChanged"), "after before deleted made replaced twice");
    project
        .lbox(["diff", "--stat"])
        .ok()
        .prints(" calm ")
        .says("left 2 ignored files aside")
        .says("after has changed");
    project.lbox(["diff", "out/new"]).ok().prints("+box");
    assert!(!project.lbox(["diff", "--ignored", "out"]).ok().stderr.contains("on the host"));

    project.lbox(["stop"]).ok();
    on_host(&project, "echo host >> stopped");
    project.lbox(["up"]).ok();
    assert_eq!(listed(&project, "hostChanged"), "after before deleted made replaced stopped twice");

    project.lbox(["discard", "--force", "after"]).ok();
    project.sh("sed -i '$a box' after").ok();
    project.lbox(["diff", "after"]).ok().prints(" host\n+box\n");
    assert_eq!(listed(&project, "hostChanged"), "before deleted made replaced stopped twice");
}

#[test]
fn discard_asks_and_drops_only_what_is_named() {
    let world = World::new();
    let project = reviewed(
        &world,
        "mkdir -p gone/deep again/deep; touch gone/deep/a gone/deep/b gone/c again/d again/deep/e",
    );
    let before = on_host(&project, STATE);
    project
        .root_sh("rm -r gone again; mkdir -p again/deep; echo > again/f; mkdir -m 700 own; echo > own/g")
        .ok();
    project.lbox(["discard"]).fails().says("--force");
    project.lbox(["discard", "--force", "typo"]).fails().says("has not changed ./typo");
    let answer = |text: &str| {
        let mut terminal = project.lbox(["discard", "gone/deep/a", "again/d"]).terminal();
        terminal.expect("discard 2 changed files").send(text).wait()
    };
    assert_eq!(answer("\n"), 1);
    assert_eq!(answer("y\n"), 0);
    assert_eq!(listed(&project, "path"), "again/deep/e again/f gone/c gone/deep/b own/g");
    assert_eq!(project.sh("find gone again -type f | sort").ok().stdout, "again/d\nagain/f\ngone/deep/a\n");

    project.lbox(["discard", "--force"]).ok();
    assert_eq!(project.sh(FILES).ok().stdout, on_host(&project, FILES));
    assert_eq!(on_host(&project, STATE), before);
}

#[test]
fn a_live_box_enters_review_mode_and_git_works_there() {
    let world = World::new();
    let project = repository(&world, "app");
    project.lbox(["up"]).ok();
    project.lbox(["diff"]).fails().says("not in review mode");
    on_host(&project, "git remote add origin https://me:hunter2@example.org/app");
    project.lbox(["up", "--review"]).ok().says("starts again").says("credentials in .git/config stay");
    assert_eq!(project.sh("git remote get-url origin").ok().stdout, "https://example.org/app\n");

    // The box's index follows the host's commits, until the box stages something.
    let commit_on_host = |name: &str| {
        project.lbox(["stop"]).ok();
        on_host(&project, &format!("touch {name}; git add {name}; git commit -qm {name}"));
    };
    project.sh("git read-tree HEAD && git status").ok();
    commit_on_host("one");
    assert_eq!(project.sh("git status --short && git rm -q --cached one").ok().stdout, "");
    commit_on_host("two");
    project.sh("git status --short && git reset -q").ok().prints("D  one").says("run `git reset` in the box");

    let before = on_host(&project, STATE);
    project.sh("echo second >> README.md && git commit -qam Second && git config some.key value").ok();
    project.lbox(["diff"]).ok().prints(" first\n+second\n").says("new commits on main");
    assert_eq!(listed(&project, "path"), "README.md");
    assert_eq!(on_host(&project, STATE), before);
}

#[test]
fn a_write_from_an_older_read_never_replaces_the_hosts_edit() {
    let world = World::new();
    let project = reviewed(&world, "echo 0 > file");
    project.sh("cp file /tmp/read").ok();
    on_host(&project, "echo host >> file");
    project.sh("sleep 0.05; echo box | cat /tmp/read - > file").ok();
    project.lbox(["apply"]).fails().says("file: the host has changed it");
    assert_eq!(project.read("file"), "0\nhost\n");

    project.lbox(["apply", "--overwrite"]).fails().says("PATH");
    project.lbox(["apply", "--overwrite", "file"]).ok().says("file: overwrote the host's own change");
    assert_eq!(project.read("file"), "0\nbox\n");
    project.lbox(["apply", "--undo"]).ok();
    project.lbox(["apply"]).fails().says("lbox apply --overwrite PATH");
    assert_eq!(project.read("file"), "0\nhost\n");

    project.lbox(["apply", "--overwrite", "file"]).ok();
    project.write("file", "later\n");
    let told = project.lbox(["apply", "--undo"]).fails().stderr;
    let (_, kept) = told.lines().find_map(|line| line.split_once("overwrote is in ")).expect(&told);
    assert_eq!([project.read("file"), std::fs::read_to_string(kept).unwrap()], ["later\n", "0\nhost\n"]);
}

#[test]
fn rm_names_the_work_that_no_apply_brings_out() {
    let world = World::new();
    let ignored = "mkdir out; echo 0 >out/tracked; git init -q; git add out; printf '%s\\n' out/ .env env/ app >.gitignore";
    let project = reviewed(&world, ignored);
    project
        .sh("mkdir env; echo 1 | tee .env out/tracked out/built env/pyvenv.cfg env/x; cp /bin/busybox app")
        .ok();
    let objects = "for it in .git/lfs lib/.git out/.git; do mkdir -p $it/objects; echo > $it/objects/x; done";
    project.sh(objects).ok();
    project.lbox(["apply"]).ok();
    assert_eq!(project.read("out/tracked"), "1\n");
    let refusal =
        project.lbox(["rm"]).fails().says("1 ignored file (.env); 1 LFS object; git objects in lib/.git");
    assert!(!refusal.stderr.contains("out/.git"), "{refusal}");
    project.lbox(["rm", "--force"]).ok();
}

#[test]
fn what_the_hosts_git_would_obey_is_flagged_and_held_back() {
    let world = World::new();
    let project = reviewed(
        &world,
        "git init -q; git config core.hooksPath ci; git config include.path ../shared
        ln -s ../../check .git/hooks/pre-push",
    );
    project.sh("mkdir ci bare; touch ci/pre-commit shared bare/HEAD check plain; ln -s bare .vscode").ok();
    assert_eq!(listed(&project, "hostRuns"), ".vscode bare/HEAD check ci/pre-commit shared");
    project.lbox(["apply"]).fails().says("ci/pre-commit: git runs it as a hook");
    assert!(project.has("plain") && !project.has("ci") && !project.has("shared"));
}

#[test]
fn roots_own_workspace_is_reviewed_too() {
    let world = World::new();
    let project = world.root_project("app", json!({ "image": BUSYBOX }));
    project.write("file", "host\n");
    project.lbox(["up", "--review"]).ok();
    project.sh("echo box >> file").ok();
    project.lbox(["diff"]).ok().prints(" host\n+box\n");
    assert_eq!(project.read("file"), "host\n");
    project.lbox(["discard", "--force"]).ok();
}
