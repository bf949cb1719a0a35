use std::cell::RefCell;
use std::fs;

use lbox_keys::{PassphraseRequest, SignRequest, Source};

use crate::rig::{Home, assert_fails, never, request, secret};

#[test]
fn every_type_of_key_file_signs_what_ssh_keygen_verifies() {
    for (options, flags, algorithm) in [
        ("", 0, "ssh-ed25519"),
        ("-t ecdsa -b 256", 0, "ecdsa-sha2-nistp256"),
        ("-t ecdsa -b 384 -N secret -Z aes256-gcm@openssh.com", 0, "ecdsa-sha2-nistp384"),
        ("-t ecdsa -b 521 -N secret -Z chacha20-poly1305@openssh.com", 0, "ecdsa-sha2-nistp521"),
        ("-t rsa -b 2048", 2, "rsa-sha2-256"),
        ("-t rsa -b 3072 -N secret", 4, "rsa-sha2-512"),
    ] {
        let home = Home::new();
        home.keygen("id_rsa", options);
        let key = home.keyring.find("id_rsa", None).unwrap();
        assert_eq!(key.public_line(), home.read("id_rsa.pub").trim());
        assert_eq!(home.sign_and_check(&key, SignRequest { flags, ..request(None) }, &secret), algorithm);
        if flags != 0 {
            assert_fails(home.keyring.sign(&key, SignRequest { flags: 0, ..request(None) }, &never), "SHA-1");
        }
    }
}

#[test]
fn a_passphrase_is_asked_three_times_at_most_and_then_remembered() {
    let home = Home::new();
    home.keygen("id_ed25519", "-N secret");
    fs::remove_file(home.path("id_ed25519.pub")).unwrap();
    let key = home.keyring.find("id_ed25519", None).unwrap();
    let attempts = RefCell::new(Vec::new());
    let wrong = |asked: &PassphraseRequest| {
        attempts.borrow_mut().push(asked.attempt);
        Some("wrong".to_owned().into())
    };
    assert_fails(home.keyring.sign(&key, request(None), &wrong), "wrong passphrase for id_ed25519 (SHA256:");
    assert_eq!(attempts.take(), [1, 2, 3]);
    home.sign_and_check(&key, request(None), &secret);
    home.sign_and_check(&key, request(None), &never);
    home.keyring.forget_unlocked();
    assert_fails(home.keyring.sign(&key, request(None), &|_| None), "no passphrase");

    home.sign_and_check(&key, request(None), &secret);
    fs::remove_file(home.path("id_ed25519")).unwrap();
    home.keygen("id_ed25519", "");
    assert_fails(home.keyring.sign(&key, request(None), &never), "no longer holds");
}

#[test]
fn keys_come_from_the_ssh_configuration_and_from_registered_files() {
    let home = Home::new();
    for name in ["with space", "equals", "included", "registered", "commented", "public"] {
        home.keygen(name, "");
    }
    home.run("mkdir conf.d; rm public");
    home.write("conf.d/a.conf", "Include config\nidentityfile %d/.ssh/included.pub\n");
    let config = "\u{feff}IdentityFile \"~/.ssh/with space\" # note\r\nHost a\r\n\tIDENTITYFILE = ~/.ssh/equals\r\
        #IdentityFile ~/.ssh/commented\nInclude conf.d/*.conf\nIdentityFile ~/.ssh/%h\n\
        IdentityFile ~/.ssh/public.pub\nIdentityFile ~/.ssh/equals";
    home.write("config", config);
    home.keyring.register_file("~/.ssh/registered.pub".as_ref()).unwrap();
    assert_eq!(home.comments(None), ["with space", "equals", "included", "registered"]);
    assert_eq!(home.keyring.survey(None).unwrap().problems, []);
    home.keyring.forget_file(&home.path("registered")).unwrap();
    assert_eq!(home.comments(None).len(), 3);
}

#[test]
fn a_certificate_beside_its_key_is_listed_and_stale_neighbours_are_not() {
    let home = Home::new();
    home.keygen("ca", "");
    home.keygen("id_ed25519", "");
    home.run("ssh-keygen -q -s ca -I id -n user id_ed25519.pub");
    let keys = home.keyring.list(None).unwrap();
    assert_eq!((keys.len(), &keys[1].blob), (2, &home.blob("id_ed25519-cert.pub")));
    assert_eq!(keys[1].source, Source::File(home.path("id_ed25519")));
    assert!(home.run("ssh-keygen -lf id_ed25519-cert.pub").contains(&keys[1].fingerprint));
    home.sign_and_check(&keys[1], request(None), &never);

    home.write("id_ed25519", home.read("ca").replace('\n', " \r\n  "));
    let blobs: Vec<_> = home.keyring.list(None).unwrap().into_iter().map(|key| key.blob).collect();
    assert_eq!(blobs, [home.blob("ca.pub")]);
}

#[test]
fn unusable_files_are_explained_and_cost_no_other_key() {
    let home = Home::new();
    home.keygen("id_ed25519", "");
    home.keygen("id_ecdsa", "-t ecdsa -m PEM");
    home.keygen("short", "-t rsa -b 1024 -N secret");
    home.run("mkfifo id_rsa; head -n 3 id_ed25519 > id_ecdsa_sk; echo IdentityFile '~/.ssh/short' > config");
    let listing = home.keyring.survey(None).unwrap();
    assert_eq!(listing.problems.len(), 3);
    for (problem, words) in
        listing.problems.iter().zip(["legacy PEM", "not a regular file", "end is missing"])
    {
        assert!(problem.message.contains(words), "{problem}");
    }
    let [good, legacy, short] = listing.keys.as_slice() else { panic!("{listing:?}") };
    home.sign_and_check(good, request(None), &never);
    assert_fails(home.keyring.sign(short, request(None), &never), "1024 bits; load the key");
    let command = format!("ssh-keygen -p -f {}", home.path("id_ecdsa").display());
    assert_fails(home.keyring.sign(legacy, request(None), &never), &command);
    home.run(&format!("{command} -N ''"));
    home.sign_and_check(legacy, request(None), &never);
}

#[test]
fn a_request_that_waits_for_a_passphrase_holds_up_no_other() {
    let home = Home::new();
    home.keygen("id_ed25519", "-N secret");
    let key = home.keyring.find("id_ed25519", None).unwrap();
    let (signed, other) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        // Its turn comes only when the other request is through, and by then the key is unlocked.
        let wait_for_turn = |_: &PassphraseRequest| {
            scope.spawn(|| signed.send(home.keyring.sign(&key, request(None), &secret).is_ok()));
            assert!(other.recv_timeout(std::time::Duration::from_secs(60)).unwrap());
            None
        };
        home.keyring.sign(&key, request(None), &wait_for_turn).unwrap();
    });
}
