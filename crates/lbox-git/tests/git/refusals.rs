//! Against an agent that speaks lbox's extensions and refuses every signature.

use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, Receiver};

use lbox_agent::wire::{self, Request, Writer};

use crate::rig::Rig;

const USE_IT: &str = "export SSH_AUTH_SOCK=$HOST/../refusing.sock";

/// Returns what it is told. The keys are those of the rig's agent.
fn start_refusing_agent(rig: &Rig) -> Receiver<String> {
    let listener = UnixListener::bind(rig.path("refusing.sock")).unwrap();
    let upstream = UnixStream::connect(rig.path("agent.sock")).unwrap();
    let (tell, told) = mpsc::channel();
    let mut refusals = 0;
    let mut answer = move |message: &[u8]| {
        match Request::parse(message).unwrap() {
            Request::List => {
                wire::write_frame(&upstream, message).unwrap();
                return wire::read_frame(&upstream).unwrap();
            }
            Request::LastRefusal if refusals > 0 => {
                return Writer::message(wire::SUCCESS).u64(refusals).bytes("you said no\x1b[2J").finish();
            }
            Request::Object(object) => tell.send(String::from_utf8_lossy(object).into()).unwrap(),
            Request::Destination { host, port } => tell.send(format!("{host} {port}")).unwrap(),
            Request::Sign { .. } => refusals += 1,
            _ => {}
        }
        vec![wire::FAILURE]
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            while let Ok(message) = wire::read_frame(&client) {
                wire::write_frame(&client, &answer(&message)).unwrap();
            }
        }
    });
    told
}

#[test]
fn the_commit_is_announced_and_a_refusal_gives_its_reason_as_text() {
    let rig = Rig::with_keys(&["ed25519"]);
    let told = start_refusing_agent(&rig);
    rig.start();
    let commit = format!("{USE_IT}; git commit -S --allow-empty -m subject");
    rig.in_box(&commit).fails_with(r"not signed: you said no\u{1b}[2J");
    let object = told.try_recv().unwrap();
    assert!(object.starts_with("tree ") && object.ends_with("\n\nsubject\n"), "{object}");
}

#[test]
fn the_destination_is_announced_and_only_a_new_refusal_is_blamed() {
    let rig = Rig::with_keys(&["ed25519"]);
    let told = start_refusing_agent(&rig);
    rig.start();
    let fetch = |url| rig.in_box(&format!("{USE_IT}; git fetch {url}"));
    fetch("git@forge.invalid:repo").fails_with("git over SSH needs `ssh`");

    rig.install("ssh-add");
    rig.write_program("bin/ssh", "ssh-add -T $HOST/.ssh/ed25519.pub; exit 255");
    fetch("ssh://git@forge.invalid:2222/repo").fails_with("the login was not signed: you said no");
    assert_eq!(told.try_recv().unwrap(), "forge.invalid 2222");

    rig.write_program("bin/ssh", "echo unreachable >&2; exit 255");
    let ran = fetch("git@forge.invalid:repo");
    assert!(ran.stderr.contains("unreachable") && !ran.stderr.contains("said no"), "{ran:#?}");
    assert_eq!(told.try_recv().unwrap(), "forge.invalid 22");
}

#[test]
fn a_refusal_is_told_once_and_while_ssh_still_runs() {
    let rig = Rig::with_keys(&["ed25519"]);
    let _told = start_refusing_agent(&rig);
    rig.start();
    ["ssh-add", "grep", "sleep", "cat"].iter().for_each(|program| rig.install(program));
    // Like a user at the password prompt, it goes on only when it has seen the reason.
    rig.write_program(
        "bin/ssh",
        "ssh-add -T $HOST/.ssh/ed25519.pub; n=0
        until grep -q 'said no' $HOME/log; do [ $((n += 1)) -lt 300 ] || exit 255; sleep 0.1; done
        echo gave up >&2; exit 255",
    );
    let fetch = "git fetch ssh://git@forge.invalid/repo 2>>$HOME/log || cat $HOME/log";
    let log = rig.in_box(&format!("{USE_IT}; {fetch}")).succeeds();
    assert!(log.contains("gave up") && log.matches("said no").count() == 1, "{log}");
}
