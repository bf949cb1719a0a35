use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::thread;

use lbox_keys::{Key, SignRequest, Source};

use crate::rig::{Home, assert_fails, never, request, string};

#[test]
fn a_key_that_the_agent_holds_is_listed_once_and_signed_there() {
    let home = Home::new();
    let agent = home.start_agent();
    let upstream = Some(agent.socket.as_path());
    home.keygen("ca", "");
    home.keygen("id_rsa", "-t rsa -b 2048");
    // The certificate comes too late for the agent, and the file is of no use without its passphrase.
    home.run("ssh-add -q id_rsa; ssh-keygen -q -s ca -I id -n user id_rsa.pub; ssh-keygen -p -a 1 -N secret -f id_rsa");
    home.keyring.import("work", &home.path("id_rsa"), || panic!("asked")).unwrap();
    let keys = home.keyring.list(upstream).unwrap();
    let seen: Vec<_> = keys.iter().map(|key| (key.label(), key.is_certificate(), &key.source)).collect();
    assert_eq!(seen, [("work", false, &Source::Agent), ("id_rsa", true, &Source::Agent)]);
    for key in &keys {
        assert_eq!(
            home.sign_and_check(key, SignRequest { flags: 2, ..request(upstream) }, &never),
            "rsa-sha2-256"
        );
    }
    home.run("ssh-add -q -D");
    assert_fails(home.keyring.sign(&keys[0], request(upstream), &never), "refused to sign");
}

#[test]
fn a_key_restricted_to_a_host_signs_only_when_the_bind_is_replayed() {
    let home = Home::new();
    let agent = home.start_agent();
    let upstream = Some(agent.socket.as_path());
    home.keygen("id_ed25519", "");
    home.keygen("user", "");
    home.run("echo server.test $(cat id_ed25519.pub) > hosts; ssh-add -q -H hosts -h server.test user");
    let [host, user] = ["id_ed25519", "user"].map(|name| home.keyring.find(name, upstream).unwrap());

    let session = [7; 32];
    let proof = home.keyring.sign(&host, SignRequest { data: &session, ..request(None) }, &never).unwrap();
    let strings = |parts: &[&[u8]]| parts.iter().flat_map(|part| string(part)).collect::<Vec<_>>();
    let bind =
        [vec![27], strings(&[b"session-bind@openssh.com", &host.blob, &session, &proof]), vec![0]].concat();
    let (login, key) =
        (strings(&[b"git", b"ssh-connection", b"publickey"]), strings(&[b"ssh-ed25519", &user.blob]));
    let data = [string(&session), vec![50], login, vec![1], key].concat();

    let unbound = SignRequest { data: &data, ..request(upstream) };
    assert_fails(home.keyring.sign(&user, unbound, &never), "refused to sign");
    let signature = home.keyring.sign(&user, SignRequest { binds: &[bind], ..unbound }, &never).unwrap();
    assert!(lbox_keys::verify(&user.blob, &data, &signature));
}

#[test]
fn unknown_blobs_flags_and_signatures_are_relayed_unchanged() {
    let home = Home::new();
    let socket = home.path("agent");
    let listener = UnixListener::bind(&socket).unwrap();
    let key = Key::new([string(b"future@example.com"), vec![1, 2]].concat(), String::new(), Source::Agent);
    let expected = string(&[vec![13], string(&key.blob), string(b"data"), vec![0, 0, 1, 0]].concat());
    let agent = thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        let mut received = vec![0; expected.len()];
        stream.read_exact(&mut received).unwrap();
        assert_eq!(received, expected);
        stream.write_all(&string(&[vec![14], string(b"opaque")].concat())).unwrap();
    });
    let signed = home.keyring.sign(&key, SignRequest { flags: 256, ..request(Some(&socket)) }, &never);
    agent.join().unwrap();
    assert_eq!(signed.unwrap(), b"opaque");
}

#[test]
fn a_dead_hanging_or_confused_agent_costs_only_its_keys() {
    let home = Home::new();
    home.keygen("id_ed25519", "");
    drop(UnixListener::bind(home.path("dead")).unwrap());
    let _hanging = UnixListener::bind(home.path("hanging")).unwrap();
    let confused = UnixListener::bind(home.path("confused")).unwrap();
    thread::spawn(move || {
        let mut stream = confused.accept().unwrap().0;
        stream.read_exact(&mut [0; 5]).unwrap();
        stream.write_all(&string(&[12, 255, 255, 255, 255])).unwrap();
    });
    for (name, words) in [("dead", "refused"), ("hanging", "in time"), ("confused", "unexpected reply")] {
        let listing = home.keyring.survey(Some(&home.path(name))).unwrap();
        assert_eq!(listing.keys.len(), 1);
        assert!(listing.problems[0].message.contains(words), "{listing:?}");
    }
}
