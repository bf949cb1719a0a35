//! `lbox keys`, and keys from each source.

use super::*;

fn sign_with(host: &Host, project: &Project<'_>, public_key: &str) {
    let key = host.sh(&format!("cat {public_key}"));
    project.sh(&format!("git config user.signingKey 'key::{key}'; {COMMIT} x")).ok();
    host.verify(project, public_key);
}

#[test]
fn every_algorithm_signs_from_every_source() {
    let host = Host::allowing();
    let project = host.repository("app");
    for kind in ["ed25519", "ecdsa", "rsa -b 2048"] {
        let short = kind.split(' ').next().unwrap();
        host.sh(&format!(
            "ssh-keygen -q -t {kind} -N '' -f held-{short}; ssh-add held-{short}; rm held-{short}
            ssh-keygen -q -t {kind} -a 1 -N '{PASSPHRASE}' -f .ssh/id_{short}
            ssh-keygen -q -t {kind} -a 1 -N '{PASSPHRASE}' -f old-{short}
            lbox keys import own-{short} old-{short} >own-{short}.pub; rm old-{short}"
        ));
        sign_with(&host, &project, &format!("held-{short}.pub"));
        host.asked_once(&[&host.fingerprint(&format!("held-{short}.pub"))]);

        for locked in [format!(".ssh/id_{short}.pub"), format!("own-{short}.pub")] {
            sign_with(&host, &project, &locked);
            let [approval, passphrase] = &host.prompts()[..] else { panic!("expected two prompts") };
            assert_has(approval, &[&host.fingerprint(&locked)]);
            assert_has(&passphrase.to_lowercase(), &["passphrase"]);
            sign_with(&host, &project, &locked);
            host.asked_once(&["git commit"]);
        }
    }
}

#[test]
fn own_keys_are_made_exported_and_deleted() {
    let host = Host::new();
    let keys = |words: &str| host.world.lbox(["keys"]).args(words.split_whitespace());
    let mut terminal = keys("generate work").terminal();
    terminal.expect("New passphrase").send("open sesame\r").expect("again").send("open sesame\r");
    assert_eq!(terminal.expect("ssh-ed25519 ").wait(), 0);
    assert!(!terminal.text().contains(PASSPHRASE));
    keys("generate work").stdin(PASSPHRASE).fails().says("work");
    keys("generate empty").fails().says("passphrase");
    keys("generate other -t dsa").stdin(PASSPHRASE).fails().says("ed25519");
    keys("generate curve -t ecdsa").stdin(PASSPHRASE).ok().prints("ecdsa-sha2-nistp256 ");

    let public = keys("export work").ok().stdout;
    host.sh("umask 077; lbox keys export --private work >backup; ! ssh-keygen -y -P '' -f backup");
    assert_eq!(host.sh(&format!("ssh-keygen -y -P '{PASSPHRASE}' -f backup"))[..80], public[..80]);
    keys("export --private laptop").fails();
    keys("").ok().prints("laptop").prints("work").prints(&host.fingerprint("laptop"));

    keys("delete work").fails().says("--force");
    keys("delete work --force").ok();
    assert_eq!(keys("list --json").ok().json().as_array().unwrap().len(), 2);
    assert_eq!(keys("import restored backup").ok().stdout[..80], public[..80]);
}

#[test]
fn attaching_narrows_what_a_running_box_sees() {
    let host = Host::allowing();
    host.sh("ssh-keygen -q -t ed25519 -N '' -C work -f work; ssh-add work");
    let (project, other) = (host.repository("app"), host.repository("other"));
    let seen =
        |project: &Project<'_>| project.sh("ssh-add -l | grep SHA256 | cut -d' ' -f3 | xargs").ok().stdout;
    assert_eq!(seen(&project), "laptop work\n");

    project.lbox(["keys", "attach", "work"]).ok().says("only work");
    assert_eq!([seen(&project), seen(&other)], ["work\n", "laptop work\n"]);
    let hidden =
        format!("git -c 'user.signingKey=key::{}' commit -S --allow-empty -m x", host.sh("cat laptop.pub"));
    project.sh(&hidden).fails();
    assert_eq!(host.prompts(), [""; 0]);
    commit(&project, "x").ok();
    host.verify(&project, "work.pub");

    project.lbox(["keys", "detach", "work"]).ok().says("no key");
    assert_eq!(seen(&project), "\n");
    commit(&project, "x").fails().says("lbox keys");
    project.lbox(["keys", "attach", "--all"]).ok();
    project.sh(&hidden).ok();
}

#[test]
fn ctrl_c_at_the_passphrase_prompt_leaves_echo_on() {
    let world = World::new();
    let mut terminal = world.lbox(["keys", "generate", "work"]).terminal();
    assert!(!terminal.expect("New passphrase").echoes());
    assert_eq!(terminal.send("half\x03").wait(), 130);
    assert!(terminal.echoes());
}

#[test]
fn a_private_key_in_the_workspace_is_warned_of_at_start() {
    let host = Host::new();
    let project = host.world.project("app", json!({ "image": DEBIAN }));
    let key = project.path.join("deploy").display().to_string();
    host.sh(&format!("cp laptop '{key}'; echo 'IdentityFile \"{key}\"' >.ssh/config"));
    project.lbox(["up"]).ok().says("the box can read your private key").says("deploy");
}
