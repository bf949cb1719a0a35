//! What is carried over. The host's git is the reference for what its files mean.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::rig::Rig;

const WORK: &str = "[user]\nemail = work@example.com\n";

#[test]
fn only_safe_keys_reach_the_box() {
    let rig = Rig::new();
    rig.configure(
        "[init]\ndefaultBranch = trunk\ntemplateDir = /SECRET\n[credential]\nhelper = SECRET\n\
         [alias]\nx = !SECRET\n[url \"https://SECRET@example.com\"]\ninsteadOf = a\n\
         [core]\nsshCommand = SECRET\nhooksPath = /SECRET\n[gpg]\nprogram = SECRET\n\
         [gpg \"ssh\"]\nprogram = SECRET\ndefaultKeyCommand = SECRET\n[http]\nextraHeader = SECRET",
    );
    let setup = rig.start();
    assert!(!setup.gitconfig.contains("SECRET") && setup.notices.is_empty(), "{setup:#?}");
    assert_eq!(rig.in_box("git config init.defaultBranch; git config user.name").succeeds(), "trunk\nDev\n");
}

#[test]
fn values_mean_in_the_box_what_they_mean_on_the_host() {
    let rig = Rig::new();
    let pieces =
        vec!["a", "é", " ", "\"", "\\\"", "\\\\", "\\n", "\\t", "\\\n", "\\\r\n", "#", ";", "[core]", "\n"];
    let config =
        Config { cases: 150, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() };
    let property = |value: Vec<&str>| {
        rig.write("home/.gitconfig", format!("\u{feff}[User] NAME={}\r\n", value.concat()));
        let (setup, host) = (rig.start(), rig.on_host("git config user.name"));
        prop_assert_eq!(setup.notices.is_empty(), host.ok);
        prop_assert_eq!(rig.in_box("git config user.name").stdout, host.stdout);
        Ok(())
    };
    TestRunner::new(config)
        .run(&prop::collection::vec(prop::sample::select(pieces), 0..8), property)
        .unwrap();
}

#[test]
fn conditional_includes_choose_the_identity_that_git_chooses() {
    let rig = Rig::new();
    rig.write("home/identities/work", WORK);
    let holding = ["~/work/", "work/", "./work/", "~/w?rk/*/", "**/project/.git", "~/[u-x]ork/**", "/"];
    let others = ["~/work", "~/play/", "~/WORK/", "~/*/.git", "ork/", "~/[!w]ork/", "~/work/project/.git/"];
    let cases =
        holding.map(|pattern| (pattern, true)).into_iter().chain(others.map(|pattern| (pattern, false)));
    let cases = cases.map(|(pattern, holds)| (format!("gitdir:{pattern}"), holds));
    for (condition, holds) in cases.chain([("gitdir/i:~/WORK/".into(), true)]) {
        rig.configure(&format!("[includeIf \"{condition}\"]\npath = identities/work"));
        rig.start();
        let email = rig.in_box("git config user.email").succeeds();
        assert_eq!(email, rig.on_host("git -C work/project config user.email").succeeds(), "{condition}");
        assert_eq!(email.starts_with("work"), holds, "{condition}");
    }
}

#[test]
fn p15_nothing_is_taken_from_the_project_or_through_it() {
    let rig = Rig::new();
    rig.write("home/work/project/config", WORK);
    rig.write("home/outside", WORK);
    rig.on_host("ln -s work/project/config inward; ln -s ../../outside work/project/outward").succeeds();
    rig.on_host("git -C work/project config user.name Repository").succeeds();
    for path in ["~/work/project/config", "inward", "work/project/outward", ".ssh/../work/project/config"] {
        rig.configure(&format!("[include]\npath = {path}"));
        assert_eq!(rig.on_host("git config user.email").succeeds(), "work@example.com\n", "the control");
        let setup = rig.start();
        assert!(!setup.gitconfig.contains("work@") && !setup.gitconfig.contains("Repository"), "{path}");
        assert!(setup.notices[0].message.contains("project folder"), "{setup:#?}");
    }

    rig.on_host("ssh-keygen -qN '' -t ed25519 -f .ssh/other; ln -s ../../.ssh/other work/project/key")
        .succeeds();
    for (path, is_taken) in [("~/work/project/key", false), ("key", false), ("~/.ssh/other", true)] {
        rig.configure(&format!("signingkey = {path}\n[gpg]\nformat = ssh"));
        let setup = rig.start();
        assert_eq!(
            (setup.signing_key_file.is_some(), setup.notices.is_empty()),
            (is_taken, is_taken),
            "{path}"
        );
    }
}

#[test]
fn u11_a_key_path_becomes_a_literal_and_no_private_key_is_carried() {
    let rig = Rig::new();
    rig.on_host("ssh-keygen -qN passphrase -t ed25519 -f .ssh/id").succeeds();
    let literal = format!("key::{}\n", rig.public_key("id"));
    for (path, then) in [("~/.ssh/id.pub", "true"), ("~/.ssh/id", "rm .ssh/id.pub"), ("~/.ssh/id", "true")] {
        rig.configure(&format!(
            "signingkey = {path}\n[gpg]\nformat = ssh\n[gpg \"ssh\"]\nallowedSignersFile = ~/.ssh/id"
        ));
        let setup = rig.start();
        assert_eq!(rig.in_box("git config user.signingkey").succeeds(), literal);
        assert_eq!(setup.signing_key_file, Some(rig.path("home/.ssh/id")));
        assert!(setup.notices[0].message.contains("holds a private key"));
        assert!(setup.files().iter().all(|file| !String::from_utf8_lossy(&file.content).contains("PRIVATE")));
        rig.on_host(then).succeeds();
    }
}

#[test]
fn what_cannot_be_followed_is_said_once() {
    let rig = Rig::new();
    rig.write("home/work-identity", WORK);
    rig.on_host("mkfifo pipe; ln -s loop loop").succeeds();
    for (config, notice) in [
        ("[include]\npath = .gitconfig\npath = .gitconfig", "nest too deeply"),
        ("[include]\npath = pipe", "not a regular file"),
        ("[include]\npath = loop", "symbolic links"),
        ("[core\nx = 1", "line 4 "),
        ("[includeIf \"hasconfig:remote.*.url:*\"]\npath = work-identity", "depends on the repository"),
    ] {
        rig.configure(config);
        let notices = rig.start().notices;
        assert!(matches!(&notices[..], [only] if only.message.contains(notice)), "{notices:#?}");
    }
}

#[test]
fn a_name_in_another_encoding_is_not_garbled() {
    let rig = Rig::new();
    rig.write("home/.gitconfig", b"[user]\nname = Zo\xeb\n");
    let setup = rig.start();
    assert!(!setup.gitconfig.contains("Zo") && setup.notices[0].message.contains("not UTF-8"), "{setup:#?}");
}
