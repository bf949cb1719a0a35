//! Which steps run again, and for which project.

use std::fs;
use std::sync::Barrier;

use super::{build, configure_build, in_result, on_busybox, with_dockerfile};
use crate::rig::{BUSYBOX, Output, PUBLIC_ADDRESS, Server, World, json};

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
fn a_stage_that_gives_the_same_file_again_spares_what_follows_its_copy() {
    let world = World::new();
    let compile =
        "COPY source /\nRUN echo ran compiler; head -c 1 /source > /out; chown $(tail -c 1 /source) /out";
    let result = "COPY --from=0 /out /etc/\nRUN echo ran last";
    let project = on_busybox(&world, "app", &format!("{compile}\nFROM {BUSYBOX}\n{result}"));
    let all = "compiler last";
    for (source, steps) in [("a 1", all), ("a, again 1", "compiler"), ("a 2", all), ("b 2", all)] {
        project.write("source", source);
        assert_eq!(ran(&build(&project).ok()), steps, "{source}");
        let unchanged = build(&project).ok();
        assert!(!unchanged.stderr.contains("COPY"), "{unchanged}");
    }
    assert_eq!(in_result(&project, "stat -c %u /etc/out; cat /etc/out"), "2\nb");
    assert_eq!(ran(&build(&project).arg("--no-cache").ok()), all);
    assert_eq!(ran(&build(&project).ok()), "");
}

#[test]
fn no_cache_starts_cache_mounts_empty_and_its_steps_share_them() {
    let world = World::new();
    let step = |word| format!("RUN --mount=type=cache,target=/c echo {word} >> /c/log; cp /c/log /seen\n");
    build(&on_busybox(&world, "app", &step("old"))).ok();
    let project = on_busybox(&world, "app", &(step("one") + &step("two")));
    assert_eq!(in_result(&project, "cat /seen"), "old\none\ntwo\n");
    build(&project).arg("--no-cache").ok();
    assert_eq!(in_result(&project, "cat /seen"), "one\ntwo\n");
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
    let both = Barrier::new(2);
    let meet = move |_| {
        both.wait();
        Ok(())
    };
    let _server = world.on_internet(|| Server::tcp((PUBLIC_ADDRESS, 7000), meet));
    let steps = format!("RUN {RANDOM} > /id; nc {PUBLIC_ADDRESS} 7000 -e cat\nRUN cp /id /copy");
    let projects = ["one", "other"].map(|name| on_busybox(&world, name, &steps));
    let running =
        projects.each_ref().map(|project| build(project).args(["--tag", "localhost/built"]).spawn());
    for output in running.map(|running| running.wait()) {
        assert_eq!(output.code, 0, "{output}");
    }
    projects[0].configure(json!({ "image": "localhost/built" }));
    for project in &projects {
        assert_eq!(in_result(project, "sort -u /id /copy | wc -l"), "1\n");
    }
}

#[test]
fn cache_from_serves_another_machine_and_one_project_and_never_mixes_images() {
    let world = World::new();
    let steps = |last| {
        format!(
            "FROM {BUSYBOX}\nCOPY note /\nRUN echo ran first; {RANDOM} > /id\nRUN echo ran {last}; cp /id /copy"
        )
    };
    let project = |name, last| {
        let project = with_dockerfile(&world, name, &steps(last));
        project.write("note", "same");
        project
    };
    let elsewhere = world.user.home.join("another machine");
    for last in ["old", "new"] {
        let push = ["--no-cache", "--push", &format!("localhost:5000/prebuilt:{last}")];
        build(&project(last, last)).args(push).env("XDG_DATA_HOME", &elsewhere).ok();
    }
    let app = project("app", "old");
    configure_build(&app, json!({ "cacheFrom": "localhost:5000/prebuilt:old" }));
    assert_eq!(ran(&build(&app).ok()), "");

    configure_build(&app, json!({ "cacheFrom": "localhost:5000/prebuilt:new" }));
    app.write("Dockerfile", steps("new"));
    assert_eq!(ran(&build(&app).ok()), "");
    app.write("Dockerfile", steps("old"));
    assert_eq!(in_result(&app, "sort -u /id /copy | wc -l"), "1\n");

    assert_eq!(ran(&build(&project("stranger", "new")).ok()), "first new");
    assert_eq!(ran(&build(&app).arg("--no-cache").ok()), "first old");
    assert_eq!(ran(&build(&app).ok()), "");
}

#[test]
fn cache_from_spares_a_stage_that_is_only_copied_from() {
    let world = World::new();
    let steps = "COPY source /\nRUN echo ran compiler; cp /source /program";
    let result = "COPY --from=0 /program /\nRUN echo ran last";
    let project = on_busybox(&world, "app", &format!("{steps}\nFROM {BUSYBOX}\n{result}"));
    project.write("source", "one");
    let (image, elsewhere) = ("localhost:5000/prebuilt", world.user.home.join("another machine"));
    build(&project).args(["--push", image]).env("XDG_DATA_HOME", elsewhere).ok();

    configure_build(&project, json!({ "cacheFrom": image }));
    assert_eq!(ran(&build(&project).ok()), "");
    assert_eq!(in_result(&project, "cat /program"), "one");
    project.write("source", "two");
    assert_eq!(ran(&build(&project).ok()), "compiler last");
    assert_eq!(in_result(&project, "cat /program"), "two");
}

#[test]
fn root_builds_and_finds_its_steps_again() {
    let world = World::new();
    let project = world.root_project("app", json!({ "build": { "dockerfile": "Dockerfile" } }));
    project
        .write(".devcontainer/Dockerfile", format!("FROM {BUSYBOX}\nCOPY Dockerfile /\nRUN echo ran once"));
    assert_eq!(ran(&build(&project).ok()), "once");
    assert_eq!(ran(&build(&project).ok()), "");
    assert_eq!(in_result(&project, "stat -c %u /Dockerfile"), "0\n");
}
