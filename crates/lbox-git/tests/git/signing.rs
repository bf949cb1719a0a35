//! Unless a test installs it, the box has no `ssh-keygen`.

use lbox_git::Options;

use crate::rig::Rig;

const COMMIT: &str = "git commit -qS --allow-empty -m subject";

#[track_caller]
fn assert_signed_by(rig: &Rig, key: &str, verify: &str) {
    rig.write("home/only", format!("dev@example.com {}\n", rig.public_key(key)));
    let settings = "-c gpg.ssh.program=ssh-keygen -c gpg.ssh.allowedSignersFile=~/only";
    rig.on_host(&format!("git -C work/project {settings} {verify}")).succeeds();
}

#[test]
fn commits_and_tags_are_signed_with_no_set_up() {
    for kind in ["ed25519", "ecdsa", "rsa"] {
        let rig = Rig::with_keys(&[kind]);
        assert_eq!(rig.start().notices, []);
        rig.in_box(&format!("{COMMIT}; git tag -sm one v1")).succeeds();
        assert_signed_by(&rig, kind, "verify-commit HEAD");
        assert_signed_by(&rig, kind, "verify-tag v1");
    }
}

#[test]
fn u11_host_paths_and_programs_work_even_when_the_repository_names_them() {
    let rig = Rig::with_keys(&["ecdsa", "ed25519"]);
    rig.write("home/.ssh/signers", format!("dev@example.com {}\n", rig.public_key("ed25519")));
    rig.configure(
        "signingkey = ~/.ssh/ed25519.pub\n[commit]\ngpgsign\n[gpg]\nformat = ssh\n\
         [gpg \"ssh\"]\nprogram = /opt/vault/sign\nallowedSignersFile = ~/.ssh/signers",
    );
    assert_eq!(rig.start().notices, []);
    let sign_and_verify = "git commit -q --allow-empty -m subject; git log -1 --format='%G? %GS'";
    assert_eq!(rig.in_box(sign_and_verify).succeeds(), "G dev@example.com\n");

    rig.in_box(
        "git config gpg.ssh.program /opt/vault/sign; git config user.signingkey '~/.ssh/ed25519'
         git config --global gpg.ssh.allowedSignersFile '~/.ssh/signers'",
    )
    .succeeds();
    assert_eq!(rig.in_box(sign_and_verify).succeeds(), "G dev@example.com\n");
    rig.install("ssh-keygen");
    assert_eq!(rig.in_box(sign_and_verify).succeeds(), "G dev@example.com\n");
    assert_signed_by(&rig, "ed25519", "verify-commit HEAD");
}

#[test]
fn u11_an_unknown_key_path_is_guessed_only_when_there_is_no_choice() {
    let rig = Rig::with_keys(&["ecdsa", "ed25519"]);
    rig.start();
    rig.in_box("git config user.signingkey /elsewhere/id.pub").succeeds();
    rig.in_box(COMMIT).fails_with("/elsewhere/id.pub is not in this box");
    rig.on_host("ssh-add -d .ssh/ecdsa").succeeds();
    let ran = rig.in_box(COMMIT);
    assert!(ran.ok && ran.stderr.contains("the agent's only key"), "{ran:#?}");
    assert_signed_by(&rig, "ed25519", "verify-commit HEAD");
    rig.in_box(&format!("git config user.signingkey 0123ABCD; {COMMIT}")).fails_with("0123ABCD is not in");
}

#[test]
fn a_program_or_key_that_the_user_put_in_the_box_is_used() {
    let rig = Rig::with_keys(&["ecdsa"]);
    rig.start();
    rig.write_program("bin/own-signer", "echo used > ~/marker; exec $SIGN \"$@\"");
    rig.in_box(&format!("git config --global gpg.ssh.program own-signer; {COMMIT}")).succeeds();
    assert!(rig.path("box-home/marker").exists());

    rig.on_host("ssh-keygen -qN '' -t ed25519 -f .ssh/local; cp .ssh/local ../box-home").succeeds();
    rig.in_box(&format!("git config user.signingkey '~/local'; {COMMIT}"))
        .fails_with("install openssh-client");
    rig.install("ssh-keygen");
    rig.in_box(COMMIT).succeeds();
    assert_signed_by(&rig, "local", "verify-commit HEAD");
}

#[test]
fn u12_signatures_equal_those_of_ssh_keygen() {
    let rig = Rig::with_keys(&["ed25519", "rsa"]);
    rig.write("home/small", "text");
    rig.write("home/large", vec![b'x'; 512 << 10]);
    rig.on_host("ssh-keygen -qs .ssh/ed25519 -I id -n dev .ssh/rsa.pub; ssh-add .ssh/rsa").succeeds();
    for (key, options) in
        [("ed25519", "-U"), ("ed25519", "-Ohashalg=sha256"), ("rsa", "-qU"), ("rsa-cert", "-U")]
    {
        let sign = format!("-Y sign -n file -f $HOST/.ssh/{key}.pub {options}");
        let expected = rig.on_host(&format!("HOST=.; ssh-keygen {sign} <small; ssh-keygen {sign} <large"));
        let expected = expected.succeeds();
        let piped = rig.in_box(&format!("$SIGN {sign} <$HOST/small; $SIGN {sign} - <$HOST/large"));
        assert_eq!(piped.succeeds(), expected);
        rig.in_box(&format!("$SIGN {sign} $HOST/small $HOST/large")).succeeds();
        rig.in_box(&format!("$SIGN {sign} $HOST/small")).fails_with("exists already");
        assert_eq!(rig.on_host("cat small.sig large.sig; rm *.sig").succeeds(), expected);
    }
    let literal = format!("$SIGN -Y sign -n git -f 'key::{}' <$HOST/small", rig.public_key("ed25519"));
    assert!(rig.in_box(&literal).succeeds().starts_with("-----BEGIN SSH SIGNATURE-----"));
    rig.on_host("ssh-add -D").succeeds();
    rig.in_box(&literal).fails_with("does not offer this box the key SHA256:");
    rig.in_box("$SIGN -lf $HOST/.ssh/rsa.pub").fails_with("needs `ssh-keygen`");
    rig.install("ssh-keygen");
    assert!(rig.in_box("$SIGN -lf $HOST/.ssh/rsa.pub").succeeds().contains("(RSA)"));
}

#[test]
fn u13_a_demand_for_gpg_is_said_at_start_and_at_each_commit() {
    let rig = Rig::with_keys(&["ed25519"]);
    for (format, kind) in [("", "GPG"), ("[gpg]\nformat = x509", "X.509")] {
        rig.configure(&format!("signingkey = 0123ABCD\n[commit]\ngpgSign = yes\n{format}"));
        let notice = rig.start().notices.remove(0);
        assert!(notice.message.contains(kind));
        rig.in_box("git commit --allow-empty -m subject").fails_with(&notice.hint.unwrap());
    }
    rig.write_program("bin/gpgsm", "exit 2");
    rig.in_box("git commit --allow-empty -m subject").fails_with("cannot sign with X.509");
    rig.in_box("git config --global gpg.format ssh; git commit --allow-empty -m subject").succeeds();
    assert_signed_by(&rig, "ed25519", "verify-commit HEAD");
}

#[test]
fn a_demand_for_signing_without_an_agent_is_said_likewise() {
    let rig = Rig::new();
    assert_eq!(rig.start_with(Options { agent: false }).notices, []);
    rig.configure("[commit]\ngpgsign = true\n[gpg]\nformat = ssh");
    let hint = rig.start_with(Options { agent: false }).notices.remove(0).hint.unwrap();
    rig.in_box("git commit --allow-empty -m subject").fails_with(&hint);
}
