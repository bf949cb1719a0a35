use std::io::Write;
use std::{fs, thread};

use lbox_agent::in_box::Client;
use lbox_agent::wire::{self, Bind, Request};
use lbox_agent::{Broker, Caller};
use lbox_audit::{Answer, Event};

use crate::rig::*;

const WAIT_FOR_GO: &str = "until [ -e go ] || [ ! -e key ]; do sleep 0.02; done";

#[test]
fn p14_each_signature_of_ssh_keygen_takes_one_approval() {
    let rig = Rig::new();
    rig.askpass("true");
    let fingerprint = rig.succeed("rm key; echo text > file; ssh-add -l | cut -d' ' -f2");
    assert!(rig.prompts().is_empty());
    let sign = "ssh-keygen -Y sign -n file -f key.pub < file > file.sig";
    rig.succeed(&format!("{sign}; ssh-keygen -Y check-novalidate -n file -s file.sig < file"));
    let parts =
        ["confirm: A host program wants to sign", "content unknown", "Namespace: \"file\"", &fingerprint];
    assert_has(&rig.prompts()[0], &parts);
    for denial in ["false", "echo no", "echo yes; false"] {
        rig.askpass(denial);
        assert!(!rig.shell(sign).status.success(), "{denial}");
    }
    assert_eq!(rig.prompts().len(), 4);
}

#[test]
fn u16_one_answer_covers_thirty_commits_and_nothing_else() {
    let rig = Rig::new();
    rig.askpass(&format!("{WAIT_FOR_GO}; echo remember"));
    thread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| rig.commit("a", "Queued").unwrap());
        }
        eventually("all are queued", || rig.requests("a") == 5);
        fs::write(rig.path("go"), "").unwrap();
    });
    (5..30).for_each(|number| rig.commit("a", &format!("Commit {number}")).unwrap());
    assert_eq!(rig.prompts().len(), 1);
    assert_has(
        &rig.prompts()[0],
        &["Box \"a\" wants to sign a git commit", "Subject: \"Queued\"", "Key: work"],
    );
    assert_eq!(rig.answers("a").iter().filter(|answer| **answer == Answer::Covered).count(), 29);

    rig.askpass("false");
    rig.succeed("ssh-keygen -q -t ecdsa -N '' -f second; SSH_AUTH_SOCK=upstream ssh-add second");
    let (client, commit) = (Client::from(rig.connect("a")), "tree 1\nauthor A <a> 1 +0000\n\nx\n");
    client.announce_object(commit.as_bytes()).unwrap();
    let other_key = sign_with(&client, &client.keys().unwrap()[1].blob, &sshsig("git", commit));
    let unannounced = sign(&client, &sshsig("git", commit));
    for refused in [other_key, unannounced, sign(&client, &sshsig("file", "x")), rig.commit("b", "x")] {
        assert_has(&refused.unwrap_err(), &["denied on the host"]);
    }
}

#[test]
fn unrecognised_data_gets_no_timed_approval() {
    let rig = Rig::new();
    rig.askpass("echo remember");
    sign(&rig.connect("a").into(), b"challenge").unwrap_err();
    assert_has(&rig.prompts()[0], &["unrecognised data"]);
    assert!(!rig.prompts()[0].contains("remember"));
}

#[test]
fn p14_only_listing_and_signing_reach_the_hosts_agent() {
    let rig = Rig::new();
    rig.askpass("true");
    let before = rig.succeed("ssh-keygen -q -t ed25519 -N '' -f other; ssh-add -l");
    for forbidden in ["ssh-add -D", "ssh-add -d key", "ssh-add other"] {
        rig.shell(forbidden);
        assert_eq!(rig.succeed("ssh-add -l"), before, "{forbidden}");
    }

    let mut stream = rig.connect("a");
    let key = &Client::from(rig.connect("a")).keys().unwrap()[0].blob;
    let forged =
        Request::Bind(Bind { host_key: key, session: b"id", signature: b"no", is_forwarding: false });
    for message in
        [vec![], vec![13, 0, 0], vec![200], Request::UnknownExtension(b"x").encode(), forged.encode()]
    {
        wire::write_frame(&stream, &message).unwrap();
        assert_eq!(wire::read_frame(&stream).unwrap(), [wire::FAILURE]);
    }
    stream.write_all(&[0xff; 4]).unwrap();
    assert_eq!(wire::read_frame(&stream).unwrap(), [wire::FAILURE]);
    assert_eq!(rig.events("a").iter().filter(|it| matches!(it, Event::MessageRefused { .. })).count(), 6);
    assert!(rig.prompts().is_empty());

    rig.succeed("SSH_AUTH_SOCK=upstream ssh-add -D");
    assert!(!rig.shell("ssh-add -l").status.success(), "without the broker, the same message works");
}

#[test]
fn a_key_that_is_not_attached_is_refused_without_a_prompt() {
    let rig = Rig::new();
    rig.askpass("true");
    rig.succeed(
        "mkdir a; ssh-keygen -q -t ed25519 -N '' -C other -f other; SSH_AUTH_SOCK=upstream ssh-add other",
    );
    let client = Client::from(rig.connect("a"));
    let hidden = client.keys().unwrap().remove(0);
    let keyring = lbox_keys::Keyring::new(&rig.dirs, rig.home.path());
    keyring.attach(&rig.path("a"), "other", Some(&rig.path("upstream"))).unwrap();
    assert_has(&sign_with(&client, &hidden.blob, b"x").unwrap_err(), &["lbox keys"]);
    assert!(rig.prompts().is_empty());
    sign(&client, b"x").unwrap();
}

#[test]
fn with_nowhere_to_ask_the_box_is_told_what_to_run() {
    let rig = Rig::new();
    let (client, advice) = (Client::from(rig.connect("a")), ["run `lbox ssh-agent` on the host"]);
    assert_eq!(client.last_refusal().unwrap(), None);
    assert_has(&rig.commit("a", "x").unwrap_err(), &advice);
    assert_has(&client.last_refusal().unwrap().unwrap().reason, &advice);
    assert_has(&client.keys().unwrap()[0].comment, &advice);
    assert_eq!(Client::from(rig.connect("b")).last_refusal().unwrap(), None);
    rig.askpass("true");
    assert_eq!(client.keys().unwrap()[0].comment, "work");
}

#[test]
fn what_cannot_be_recorded_is_not_signed() {
    let rig = Rig::new();
    rig.succeed("mkdir record");
    rig.askpass("rm -r record");
    let caller = Caller { audit: rig.path("record/audit.jsonl"), ..rig.caller("a") };
    let client = Client::from(rig.try_connect(caller).unwrap());
    for _ in 0..2 {
        assert_has(&sign(&client, b"x").unwrap_err(), &["cannot write the audit record"]);
        assert_eq!(rig.prompts().len(), 1);
    }
}

#[test]
fn a_flood_is_limited_and_can_be_muted() {
    let rig = Rig::new();
    rig.askpass("false");
    let reasons: Vec<_> = (0..10).map(|_| rig.commit("a", "x").unwrap_err()).collect();
    assert_has(&reasons[9], &["too many requests"]);
    assert_eq!(rig.prompts().len(), 8);
    rig.askpass("echo mute");
    rig.commit("b", "x").unwrap_err();
    rig.askpass("true");
    assert_has(&rig.commit("b", "x").unwrap_err(), &["is muted"]);
    rig.commit("c", "x").unwrap();
}

#[test]
fn a_box_at_its_limit_of_connections_holds_up_nobody() {
    let rig = Rig::new();
    let mut held: Vec<_> = (0..64).map(|_| rig.connect("a")).collect();
    assert_has(&rig.try_connect(rig.caller("a")).unwrap_err().message, &["64 open"]);
    let _silent = Broker::connect(&rig.places).unwrap();
    assert_eq!(Client::from(rig.connect("b")).keys().unwrap().len(), 1);
    held.pop();
    eventually("there is room again", || rig.try_connect(rig.caller("a")).is_ok());
}
