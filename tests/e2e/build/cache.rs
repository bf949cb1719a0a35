//! Which steps run again, and for which project.

use std::fs;

use super::{build, configure_build, in_result, on_busybox, with_dockerfile};
use crate::rig::{BUSYBOX, Output, World, json};

/// The names of the steps that ran `echo ran NAME`, sorted.
pub fn ran(output: &Output) -> String {
    let lines = output.stderr.lines().filter(|line| line.starts_with("  | "));
    let mut names: Vec<_> = lines.filter_map(|line| Some(line.split_once("ran ")?.1)).collect();
    names.sort_unstable();
    names.dedup();
    names.join(" ")
}

const RANDOM: &str = "cat /proc/sys/kernel/random/uuid";

#[test]
fn only_a_change_of_content_runs_a_step_again() {
    let world = World::new();
    let steps = "RUN echo ran first\nCOPY note /\nARG WORD=one\nRUN echo ran second; echo $WORD >> /note";
    let project = on_busybox(&world, "app", steps);
    project.write("note", "a");
    assert_eq!(ran(&build(&project).ok()), "first second");

    project.write("note", "a");
    project.write("unrelated", "");
    project.write("Dockerfile", format!("# moved\nFROM {BUSYBOX}\nLABEL a=b\n{steps}"));
    let unchanged = build(&project).ok();
    assert!(!unchanged.stderr.contains("RUN"), "{unchanged}");

    let note = project.path.join("note");
    let time = note.metadata().unwrap().modified().unwrap();
    project.write("note", "b");
    fs::File::open(note).unwrap().set_modified(time).unwrap();
    assert_eq!(ran(&build(&project).ok()), "second");
    configure_build(&project, json!({ "args": { "WORD": "two" } }));
    assert_eq!(ran(&build(&project).ok()), "second");
    assert_eq!(in_result(&project, "cat /note"), "btwo\n");
}

#[test]
fn a_parent_that_was_built_again_gets_new_children() {
    let world = World::new();
    let parent = format!("FROM {BUSYBOX} AS parent\nRUN {RANDOM} > /parent\n");
    let children = "FROM parent AS child\nRUN cp /parent /child\n\
                    FROM parent\nCOPY --from=child /child /copied\n\
                    RUN --mount=from=child,target=/from cp /from/child /mounted";
    let project = with_dockerfile(&world, "app", &format!("{parent}{children}"));
    let distinct = || in_result(&project, "sort -u /parent /copied /mounted");
    let before = distinct();

    build(&with_dockerfile(&world, "other", &parent)).arg("--no-cache").ok();
    let after = distinct();
    assert_ne!(before, after);
    assert_eq!((before.lines().count(), after.lines().count()), (1, 1));
}

#[test]
fn projects_share_only_what_a_key_fully_describes() {
    let world = World::new();
    let (one, other) = (on_busybox(&world, "one", ""), on_busybox(&world, "other", ""));
    let cases = [
        ("RUN echo ran plain", json!({}), ""),
        ("RUN --mount=type=cache,target=/c echo ran cache", json!({}), "after cache"),
        ("RUN --mount=type=secret,id=s echo ran secret", json!({}), "after secret"),
        ("RUN echo ran proxy", json!({ "args": { "http_proxy": "http://localhost:1" } }), "after proxy"),
    ];
    for (step, keys, in_other) in cases {
        let dockerfile = format!(
            "FROM {BUSYBOX} AS a\n{step}\nFROM {BUSYBOX}\nRUN --mount=from=a,target=/a echo ran after"
        );
        for project in [&one, &other] {
            project.write("Dockerfile", &dockerfile);
            configure_build(project, keys.clone());
        }
        assert!(ran(&build(&one).ok()).starts_with("after "), "{step}");
        assert_eq!(ran(&build(&one).ok()), "", "{step}");
        assert_eq!(ran(&build(&other).ok()), in_other, "{step}");
    }
}

#[test]
fn stages_that_begin_alike_share_those_steps() {
    let world = World::new();
    let begin = format!("FROM {BUSYBOX}\nRUN {RANDOM} > /id\n");
    let dockerfile = format!("{begin}RUN echo ran a\n{begin}RUN echo ran b\nCOPY --from=0 /id /other");
    let project = with_dockerfile(&world, "app", &dockerfile);
    assert_eq!(ran(&build(&project).ok()), "a b");
    assert_eq!(ran(&build(&project).ok()), "");
    assert_eq!(in_result(&project, "sort -u /id /other | wc -l"), "1\n");
}

#[test]
fn two_builds_at_once_each_keep_to_their_own_layers() {
    let world = World::new();
    let meet = "touch /c/$(cat /id); until [ $(ls /c | wc -l) = 2 ]; do usleep 10000; done";
    let steps = format!("RUN --mount=type=cache,target=/c {RANDOM} > /id; {meet}\nRUN cp /id /copy");
    let project = on_busybox(&world, "app", &steps);
    project.lbox(["pull", BUSYBOX]).ok();
    for running in [build(&project).spawn(), build(&project).spawn()] {
        let output = running.wait();
        assert_eq!(output.code, 0, "{output}");
    }
    assert_eq!(in_result(&project, "sort -u /id /copy | wc -l"), "1\n");
}
