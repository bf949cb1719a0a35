use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::process::Command;

use lbox_agent::broker::Options;
use lbox_agent::{Broker, Places, upstream_agent};
use lbox_base::Dirs;
use rustix::process::{DumpableBehavior, dumpable_behavior};

use crate::rig::*;

#[test]
fn one_broker_runs_and_a_daemon_takes_over() {
    let (mut rig, stay) = (Rig::new(), Options { stay: true, ..PATIENT });
    rig.askpass("true");
    assert_eq!(dumpable_behavior().unwrap(), DumpableBehavior::NotDumpable);
    assert_eq!(fs::metadata(rig.dirs.data.join("agent")).unwrap().mode() & 0o777, 0o700);
    rig.start_broker(PATIENT).join().unwrap().unwrap();

    let daemon = rig.start_broker(stay);
    rig.first_broker.take().unwrap().join().unwrap().unwrap();
    rig.commit("a", "x").unwrap();
    rig.succeed("ssh-add -l");
    rig.start_broker(PATIENT).join().unwrap().unwrap();
    assert_has(&rig.start_broker(stay).join().unwrap().unwrap_err().message, &["already running"]);

    Broker::connect(&rig.places).unwrap().unwrap().stop().unwrap();
    daemon.join().unwrap().unwrap();
}

#[test]
fn a_broker_that_cannot_start_is_quoted() {
    let home = tempfile::tempdir().unwrap();
    let places = Places::new(&Dirs::new(home.path(), |_| None), None);
    let failing = || {
        let mut command = Command::new("sh");
        command.args(["-c", "echo the disk is full >&2; false"]);
        command
    };
    assert_has(&Broker::connect_or_start(&places, failing).unwrap_err().message, &["the disk is full"]);
}

#[test]
fn u14_the_latest_agent_that_lives_is_used() {
    let mut rig = Rig::new();
    rig.askpass("true");
    rig.start_agent("second");
    for (dying, expected) in [(None, "second"), (Some(1), "upstream")] {
        dying.into_iter().for_each(|index| end_agent(&mut rig, index));
        assert_eq!(upstream_agent(&rig.places).unwrap(), Some(rig.path(expected)));
        rig.commit("a", "x").unwrap();
    }
    end_agent(&mut rig, 0);
    assert_eq!(upstream_agent(&rig.places).unwrap(), None);
    rig.start_agent("ssh-agent.socket");
    fs::remove_file(rig.dirs.data.join("agent/session.json")).unwrap();
    assert_eq!(upstream_agent(&rig.places).unwrap(), Some(rig.path("ssh-agent.socket")));
}

fn end_agent(rig: &mut Rig, index: usize) {
    rig.agents[index].kill().and_then(|()| rig.agents[index].wait()).unwrap();
}

#[test]
fn a_shell_with_nothing_to_offer_erases_nothing() {
    let rig = Rig::new();
    rig.askpass("true");
    let file = || fs::metadata(rig.dirs.data.join("agent/session.json")).unwrap().ino();
    let before = file();
    symlink(rig.places.host_socket(), rig.path("link")).unwrap();
    for socket in ["upstream", "link", "lbox/../lbox/agent.sock"] {
        rig.remember(&[("SSH_AUTH_SOCK", &rig.path(socket))]);
        assert_eq!(file(), before, "{socket}");
    }
    rig.remember(&[]);
    rig.remember(&[("WAYLAND_DISPLAY", Path::new("gone")), ("SSH_AUTH_SOCK", &rig.path("later"))]);
    assert_ne!(file(), before);
    symlink(rig.places.host_socket(), rig.path("later")).unwrap();
    rig.commit("a", "x").unwrap();
}
