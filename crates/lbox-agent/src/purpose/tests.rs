use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::{Digest, Sha256, Sha512};

use super::*;
use crate::wire::{Bind, Writer};

const COMMIT: &str =
    "tree 4b82\nauthor A <a@example.com> 1 +0000\ncommitter C <c> 1 +0000\n\n\nFix\nit\n\nBody\n";
const TAG: &str = "object 4b82\ntype commit\ntag v1\ntagger T <t@example.com> 1 +0000\n\nRelease\n";
const PUSH: &str =
    "certificate version 0.1\npusher P 1 +0000\npushee example.com:r\nnonce 1\n\n00 11 refs/heads/main\n";

fn sshsig(namespace: &str, hash: &str, content: &str) -> Vec<u8> {
    let digest =
        if hash == "sha256" { Sha256::digest(content).to_vec() } else { Sha512::digest(content).to_vec() };
    Writer::default().raw(b"SSHSIG").bytes(namespace).bytes("").bytes(hash).bytes(digest).finish()
}

fn login(session: &str, user: &str, host_key: Option<&str>) -> Vec<u8> {
    let method = host_key.map_or("publickey", |_| "publickey-hostbound-v00@openssh.com");
    let start = Writer::default().bytes(session).byte(50).bytes(user).bytes("ssh-connection").bytes(method);
    host_key.into_iter().fold(start.byte(1).bytes("ssh-ed25519").bytes("key"), Writer::bytes).finish()
}

fn bind(host_key: &'static str, session: &'static str, is_forwarding: bool) -> Bind<'static> {
    Bind { host_key: host_key.as_bytes(), session: session.as_bytes(), signature: b"", is_forwarding }
}

fn purpose(data: &[u8], object: &str, binds: &[Bind<'_>]) -> Purpose {
    let name_of = |key: &[u8]| (key != b"stranger").then(|| format!("{}.example", key.escape_ascii()));
    Purpose::of(data, Some(object.as_bytes()), &Binds::unverified(binds), name_of)
}

#[test]
fn an_object_is_shown_only_if_it_is_what_is_signed() {
    let two_authors = COMMIT.replace("committer", "author");
    let unknown = "sign for git (content unknown)";
    for (data, object, expected) in [
        (sshsig("git", "sha512", COMMIT), COMMIT, r#"sign a git commit "Fix it" by "A <a@example.com>""#),
        (sshsig("git", "sha256", TAG), TAG, r#"sign a git tag "v1" by "T <t@example.com>""#),
        (
            sshsig("git", "sha512", PUSH),
            PUSH,
            r#"sign a git push certificate for "refs/heads/main" at "example.com:r""#,
        ),
        (sshsig("git", "sha512", TAG), COMMIT, unknown),
        (sshsig("git", "sha512", "text"), "text", unknown),
        (sshsig("git", "sha512", &two_authors), &two_authors, unknown),
        (
            sshsig("file", "sha512", COMMIT),
            COMMIT,
            r#"sign a file or message (content unknown) in namespace "file""#,
        ),
        (sshsig("git", "md5", COMMIT), COMMIT, "sign unrecognised data (92 bytes)"),
    ] {
        assert_eq!(purpose(&data, object, &[]).summary(), expected);
    }
}

#[test]
fn a_destination_needs_a_bind_of_this_very_session() {
    let unverified = r#"log in over SSH (destination unverified) as "git""#;
    let verified = r#"log in to a.example as "git""#;
    let forwarded = format!("{verified}, forwarded through hop.example");
    let only_forwarded = format!("{unverified}, forwarded through a.example");
    for (host_key, binds, expected) in [
        (None, vec![bind("a", "id", false)], verified),
        (Some("a"), vec![bind("a", "id", false)], verified),
        (Some("b"), vec![bind("a", "id", false)], unverified),
        (None, vec![bind("a", "other", false)], unverified),
        (None, vec![bind("stranger", "id", false)], unverified),
        (None, vec![], unverified),
        (None, vec![bind("a", "id", true)], &only_forwarded),
        (Some("a"), vec![bind("hop", "first", true), bind("a", "id", false)], &forwarded),
    ] {
        let purpose = purpose(&login("id", "git", host_key), "", &binds);
        assert_eq!(purpose.summary(), expected);
        assert_eq!(purpose.scope().is_some(), expected == verified, "{expected}");
    }
}

#[test]
fn a_login_that_names_no_host_is_marked_and_approved_apart() {
    let [plain, bound] =
        [None, Some("a")].map(|key| purpose(&login("id", "git", key), "", &[bind("a", "id", false)]));
    let is_marked = |purpose: &Purpose| purpose.facts().iter().any(|it| it.value.contains("names no host"));
    assert!(is_marked(&plain) && !is_marked(&bound));
    assert_ne!(plain.scope(), bound.scope());
}

#[test]
fn a_push_certificate_is_recorded_with_its_refs() {
    let (remote, refs) = ("example.com:r".into(), vec!["refs/heads/main".into()]);
    let recorded = purpose(&sshsig("git", "sha512", PUSH), PUSH, &[]).for_audit();
    assert_eq!(recorded, lbox_audit::Purpose::Push { remote, refs, ref_count: 1 });
}

#[test]
fn u16_only_requests_of_one_kind_share_a_scope() {
    let signed =
        |namespace, content, shown| purpose(&sshsig(namespace, "sha512", content), shown, &[]).scope();
    let logged_in = |user, host| purpose(&login("id", user, None), "", &[bind(host, "id", false)]).scope();
    let scopes = [
        signed("git", COMMIT, COMMIT),
        signed("git", TAG, TAG),
        signed("git", PUSH, PUSH),
        signed("git", COMMIT, ""),
        signed("commit", COMMIT, COMMIT),
        logged_in("git", "a"),
        logged_in("root", "a"),
        logged_in("git", "b"),
    ];
    for (index, scope) in scopes.iter().enumerate() {
        assert!(scope.is_some() && !scopes[..index].contains(scope), "{scope:?}");
    }
    let next = COMMIT.replace("Fix", "Break");
    assert_eq!(signed("git", &next, &next), scopes[0]);
    assert_eq!(purpose(b"challenge", "", &[]).scope(), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

    #[test]
    fn data_that_is_cut_or_extended_is_unrecognised(is_login: bool, cut: prop::sample::Index, extra: u8) {
        let data = if is_login { login("id", "git", Some("a")) } else { sshsig("git", "sha512", COMMIT) };
        for changed in [data[..cut.index(data.len())].to_vec(), [&data[..], &[extra]].concat()] {
            prop_assert_eq!(purpose(&changed, COMMIT, &[]).kind, Kind::Unrecognised { bytes: changed.len() });
        }
    }

    #[test]
    fn p14_no_object_puts_control_characters_into_a_prompt(
        object in prop::sample::select(vec![COMMIT, TAG, PUSH]),
        at: prop::sample::Index,
        noise in "(?s)(.|[\n\r\x1b <>]){0,12}",
    ) {
        let (start, end) = object.split_at(at.index(object.len()));
        let object = format!("{start}{noise}{end}");
        let purpose = purpose(&sshsig("git", "sha512", &object), &object, &[]);
        for text in purpose.facts().into_iter().map(|fact| fact.value).chain([purpose.summary()]) {
            prop_assert!(!text.contains(char::is_control), "{text:?}");
        }
    }
}
