use std::os::unix::fs::MetadataExt;

use lbox_keys::{KeyType, Source};

use crate::rig::{Home, assert_fails, never, request, secret};

#[test]
fn generated_keys_are_private_and_encrypted_and_load_in_openssh() {
    let home = Home::new();
    let _agent = home.start_agent();
    for name in ["ed25519", "ecdsa", "ecdsa-384", "ecdsa-521", "rsa"] {
        let key = home.keyring.generate(name, name.parse().unwrap(), "secret").unwrap();
        assert_eq!(home.data(&format!("v1/{name}.key")).metadata().unwrap().mode() & 0o777, 0o600);
        home.write("exported", home.keyring.export_private(name).unwrap());
        home.write("public", home.keyring.export_public(&key.fingerprint, None).unwrap());
        home.run("if ssh-keygen -y -P '' -f exported; then exit 1; fi");
        home.run("ssh-keygen -p -P secret -N '' -f exported; ssh-add -q exported; ssh-add -T public");
        assert!(home.run("ssh-add -L").contains(&key.public_line()));
    }
    assert_eq!(home.data("v1").metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn an_import_keeps_or_sets_the_passphrase_and_overwrites_nothing() {
    let home = Home::new();
    home.keygen("locked", "-N secret");
    home.keygen("open", "");
    let import = |name, file, passphrase: &str| {
        home.keyring.import(name, &home.path(file), || Ok(passphrase.to_owned().into()))
    };
    let locked = import("work", "locked.pub", "unused").unwrap();
    assert_fails(import("work", "open", "secret"), "a key named work exists");
    assert_fails(import("again", "locked", "secret"), "already has this key, as work");
    assert_fails(import("home", "open", ""), "passphrase is empty");
    let open = import("home", "open", "secret").unwrap();
    assert_eq!(home.keyring.list(None).unwrap(), [open.clone(), locked.clone()]);
    for key in [&locked, &open] {
        assert_eq!(key.source, Source::Own);
        assert_fails(home.keyring.sign(key, request(None), &|_| None), "no passphrase");
        home.sign_and_check(key, request(None), &secret);
    }
    home.keyring.delete("work").unwrap();
    assert_eq!(home.comments(None), ["home"]);
    assert_fails(home.keyring.sign(&locked, request(None), &never), "no key of its own");
}

#[test]
fn a_name_cannot_reach_outside_the_store() {
    let home = Home::new();
    for name in ["", "../a", "a/b", ".a", "-a", "a b", "a\n", "SHA256:a", &"a".repeat(65)] {
        assert_fails(home.keyring.generate(name, KeyType::Ed25519, "secret"), "cannot be the name");
    }
    std::fs::create_dir_all(home.data("v1")).unwrap();
    std::fs::write(home.data("a.key"), "").unwrap();
    assert_fails(home.keyring.delete("../a"), "no key of its own");
    assert!(home.data("a.key").exists());
}
