//! How steps run, show, fail and end.

use nix::sys::signal::Signal;

use super::cache::ran;
use super::{build, in_result, on_busybox, with_dockerfile};
use crate::rig::{BUSYBOX, HOST_ADDRESS, Server, World, wait_until};

/// Two stages, whose commands start only once both are running.
fn side_by_side(left: &str, right: &str) -> String {
    let stage = |name, other, command| {
        format!(
            "FROM {BUSYBOX} AS {name}\nRUN echo ran before-{name}\n\
             RUN --mount=type=cache,target=/c touch /c/{name} /{name}; \\\n  \
             until [ -e /c/{other} ]; do usleep 10000; done; {command}\n"
        )
    };
    stage("left", "right", left) + &stage("right", "left", right) + "COPY --from=left /left /\n"
}

#[test]
fn stages_run_side_by_side_and_a_failure_stops_them_and_is_resumed() {
    let world = World::new();
    let failing = r"printf 'no\033[2J luck\033]0;x\007'; exit 3";
    let project = with_dockerfile(&world, "app", &side_by_side("sleep 9999", failing));
    let failed = build(&project).fails().says("Dockerfile:7: the step failed with exit status 3");
    let failed = failed.says("> RUN --mount=type=cache").says("| [right 4/5] no luck");
    assert!(failed.stderr.split_once("error:").unwrap().1.contains("| no luck"), "{failed}");
    assert!(!failed.stderr.contains(['\x1b', '\x07']), "{failed}");
    assert_eq!(world.processes_with("sleep 9999"), []);

    project.write("Dockerfile", side_by_side("echo ran left", "echo ran right"));
    assert_eq!(ran(&build(&project).ok()), "left right");
    assert_eq!(in_result(&project, "ls /left /right"), "/left\n/right\n");
}

#[test]
fn a_failure_names_what_the_gateway_refused() {
    let world = World::new();
    let server = Server::http((HOST_ADDRESS, 8080), "private");
    let project = on_busybox(&world, "app", &format!("RUN wget -O- http://{HOST_ADDRESS}:8080"));
    build(&project).fails().says(&format!("the gateway refused {HOST_ADDRESS}:8080"));
    assert_eq!(server.connections(), 0);

    project.lbox(["net", "allow", &format!("{HOST_ADDRESS}:8080")]).ok();
    build(&project).ok().says("private");
}

#[test]
fn an_interrupted_build_leaves_no_process_and_keeps_its_finished_steps() {
    let world = World::new();
    let steps = |name, last| format!("FROM {BUSYBOX}\nRUN echo ran {name}\nRUN {last}");
    let endless = "trap '' INT TERM HUP; setsid sleep 9999 & printf 'at %s\\n%s%%' work 50; sleep 9999";
    let project = with_dockerfile(&world, "app", &steps("typed", endless));
    let resume = |name| {
        let is_left = |text| !world.processes_with(text).is_empty();
        wait_until("the build's processes to end", || {
            !["sleep 9999", "lbox build", "gateway"].into_iter().any(is_left)
        });
        project.write("Dockerfile", steps(name, "echo ran last"));
        assert_eq!(ran(&build(&project).ok()), "last");
    };
    let mut terminal = build(&project).terminal();
    terminal.expect("at work").expect("| 50%").send("\x03");
    assert_ne!(terminal.wait(), 0);
    resume("typed");

    project.write("Dockerfile", steps("killed", endless));
    let running = build(&project).spawn();
    running.expect("at work");
    assert_ne!(world.processes_with("sleep 9999"), []);
    running.signal(Signal::SIGKILL);
    running.wait();
    resume("killed");
}

#[test]
fn a_long_build_works_and_one_beyond_the_kernels_limit_fails_at_once() {
    let world = World::new();
    let steps =
        |count| (1..=count).map(|number| format!("RUN echo {number} >> /count\n")).collect::<String>();
    let project = on_busybox(&world, "app", &steps(120));
    assert_eq!(in_result(&project, "seq 120 | cmp - /count && echo same"), "same\n");

    let refused = build(&on_busybox(&world, "deep", &steps(500))).fails().says("at most 496 layers");
    assert!(!refused.stderr.contains("/500]"), "{refused}");
}
