//! Verification in a box without `ssh-keygen`, with `ssh-keygen` as the reference.

use crate::rig::Rig;

const VERIFY: &str = "-Y verify -n git -f signers -I dev@example.com -s data.sig";

fn signed_with(kind: &str) -> Rig {
    let rig = Rig::with_keys(&[kind]);
    rig.on_host(&format!("echo text >data; ssh-keygen -Y sign -n git -f .ssh/{kind} data")).succeeds();
    rig.write("home/signers", format!("dev@example.com {}\n", rig.public_key(kind)));
    rig
}

#[track_caller]
fn agreed(rig: &Rig, args: &str) -> bool {
    // Five hours behind UTC, so that local times and UTC differ.
    let theirs = rig.on_host(&format!("TZ=EST5 ssh-keygen {args} <data"));
    let ours = rig.in_box(&format!("cd $HOST; TZ=EST5 $SIGN {args} <data"));
    assert!(
        ours.ok == theirs.ok && (!ours.ok || ours.stdout == theirs.stdout),
        "{args}: {ours:#?} {theirs:#?}"
    );
    ours.ok
}

#[test]
fn u12_good_altered_and_revoked_signatures_are_told_apart() {
    for kind in ["ed25519", "ecdsa", "rsa"] {
        let rig = signed_with(kind);
        assert!(agreed(&rig, VERIFY));
        assert!(agreed(&rig, "-Y check-novalidate -n git -s data.sig"));
        assert!(!agreed(&rig, "-Y check-novalidate -n file -s data.sig"));
        assert!(agreed(&rig, &format!("{VERIFY} -r /dev/null")));
        assert!(!agreed(&rig, &format!("{VERIFY} -r .ssh/{kind}.pub")));
        rig.on_host(&format!("ssh-keygen -kf revoked .ssh/{kind}.pub")).succeeds();
        assert!(!agreed(&rig, &format!("{VERIFY} -r revoked")));
        rig.write("home/data", "altered");
        assert!(!agreed(&rig, VERIFY));
    }
}

#[test]
fn u12_allowed_signers_mean_what_they_mean_to_ssh_keygen() {
    let rig = signed_with("ed25519");
    let (key, time) = (rig.public_key("ed25519"), "-Overify-time=20240601120000");
    for (start, is_allowed) in [
        ("a@example.com,dev@example.com", true),
        ("\"*@example.???\"", true),
        ("*@example.com,!dev@*", false),
        ("other@example.com", false),
        ("# dev@example.com", false),
        ("dev@example.com namespaces=\"file,g*\"", true),
        ("dev@example.com namespaces=\"file\"", false),
        ("dev@example.com cert-authority", false),
        ("dev@example.com unknown=\"x\"", false),
        ("dev@example.com valid-after=\"20240101\",valid-before=\"20240601120000\"", true),
        ("dev@example.com valid-after=\"202406011201\"", false),
        ("dev@example.com valid-before=\"202406011600Z\"", false),
        ("dev@example.com valid-before=\"202406011800Z\"", true),
    ] {
        rig.write("home/signers", format!("\n# A comment.\n{start} {key} a comment\r\n"));
        assert_eq!(agreed(&rig, &format!("{VERIFY} {time}")), is_allowed, "{start}");
        agreed(&rig, &format!("-Y find-principals -f signers -s data.sig {time}"));
        agreed(&rig, "-Y match-principals -f signers -I dev@example.com");
    }
}

#[test]
fn u11_the_hosts_revocations_hold_in_the_box() {
    let rig = signed_with("ed25519");
    let signers = "[gpg \"ssh\"]\nallowedSignersFile = ~/signers";
    rig.configure(signers);
    rig.start();
    rig.in_box("git commit -S --allow-empty -m subject; git verify-commit HEAD").succeeds();
    rig.configure(&format!("{signers}\nrevocationFile = ~/.ssh/ed25519.pub"));
    rig.start();
    rig.in_box("git verify-commit HEAD").fails_with("is revoked");
    let dotfiles =
        "-c gpg.ssh.allowedSignersFile=/elsewhere/signers -c gpg.ssh.revocationFile=/elsewhere/revoked";
    rig.in_box(&format!("git {dotfiles} verify-commit HEAD")).fails_with("is revoked");
}
