use lbox_keys::{KnownHosts, verify};

use crate::rig::{Home, never, request};

fn home_with_keys() -> Home {
    let home = Home::new();
    ["host", "other"].iter().for_each(|name| home.keygen(name, ""));
    home.keygen("ca", "-t ecdsa");
    home
}

fn know(home: &Home, lines: &[(&str, &str)]) {
    let line = |(start, key): &(&str, &str)| format!("{start} {}", home.read(&format!("{key}.pub")));
    home.write("known_hosts", lines.iter().map(line).collect::<String>());
}

fn names(home: &Home, file: &str, hints: &[(&str, u16)]) -> String {
    let hints: Vec<_> = hints.iter().map(|(host, port)| ((*host).to_owned(), *port)).collect();
    KnownHosts::load(home.folder.path(), None).names_of(&home.blob(file), &hints).join(" ")
}

#[test]
fn a_hint_counts_only_if_an_entry_confirms_it_for_that_key() {
    let home = home_with_keys();
    know(
        &home,
        &[("A.test,[b.test]:2222", "host"), ("*.wild.test,!no.wild.test", "host"), ("c.test", "other")],
    );
    for (hint, expected) in [
        (("c.test", 22), "a.test [b.test]:2222"),
        (("B.test", 2222), "[b.test]:2222 a.test"),
        (("x.wild.test", 22), "x.wild.test a.test [b.test]:2222"),
        (("no.wild.test", 22), "a.test [b.test]:2222"),
        (("github.com (verified) .wild.test", 22), "a.test [b.test]:2222"),
    ] {
        assert_eq!(names(&home, "host.pub", &[hint]), expected);
    }
    know(&home, &[("*", "host")]);
    assert_eq!(names(&home, "host.pub", &[]), "");
}

#[test]
fn hashed_entries_are_found_by_hint_configuration_and_forge() {
    let home = home_with_keys();
    know(&home, &[("hinted.test,[real.test]:2222,github.com", "host"), ("c.test", "other")]);
    home.run("ssh-keygen -H -f known_hosts; if grep test known_hosts; then exit 1; fi");
    assert_eq!(names(&home, "host.pub", &[("c.test", 22)]), "github.com");
    home.write("config", "Host alias\n HostName real.test\n Port 2222\n");
    assert_eq!(names(&home, "host.pub", &[("hinted.test", 22)]), "hinted.test [real.test]:2222 github.com");
}

#[test]
fn a_certificate_names_its_host_only_while_valid_and_trusted_for_it() {
    let home = home_with_keys();
    know(&home, &[("@cert-authority *.corp.test", "ca")]);
    for (options, expected) in [
        ("-s ca -h -n a.corp.test -V 20200101:20200102", ""),
        ("-s ca -h -n a.corp.test -V +1d:+2d", ""),
        ("-s ca -n a.corp.test", ""),
        ("-s ca -h", ""),
        ("-s other -h -n a.corp.test", ""),
        ("-s ca -h -n a.corp.test,github.com", "a.corp.test"),
    ] {
        home.run(&format!("ssh-keygen -q -I identity {options} host.pub"));
        assert_eq!(names(&home, "host-cert.pub", &[("b.corp.test", 22)]), expected, "{options}");
    }
    let mut altered = home.blob("host-cert.pub");
    let at = altered.windows(6).position(|window| window == b"a.corp").unwrap();
    altered[at] = b'b';
    assert!(KnownHosts::load(home.folder.path(), None).names_of(&altered, &[]).is_empty());

    for revoked in ["ca", "host", "host-cert"] {
        know(
            &home,
            &[("@cert-authority *.corp.test", "ca"), ("plain.test", "host"), ("@revoked *", revoked)],
        );
        assert_eq!(names(&home, "host-cert.pub", &[]), "", "{revoked}");
        assert_eq!(names(&home, "host.pub", &[]).is_empty(), revoked == "host");
    }
}

#[test]
fn a_box_gets_the_entries_without_comments() {
    let home = home_with_keys();
    know(
        &home,
        &[("# private note", "other"), ("a.test", "host"), ("@revoked\t*", "ca"), ("a.test", "host")],
    );
    home.write(
        "known_hosts",
        format!("\u{feff}{}not an entry", home.read("known_hosts").replace('\n', "\r\n")),
    );
    let text = KnownHosts::load(home.folder.path(), None).text_for_box();
    let key = |name: &str| home.read(name).rsplit_once(' ').unwrap().0.to_owned();
    assert!(
        text.starts_with(&format!("a.test {}\n@revoked * {}\n", key("host.pub"), key("ca.pub"))),
        "{text}"
    );
    assert!(!text.contains("note") && !text.contains("entry") && text.matches("a.test").count() == 1);
    home.write("for_box", text);
    home.run("ssh-keygen -F a.test -f for_box");
}

#[test]
fn no_cut_or_altered_blob_is_believed() {
    let home = home_with_keys();
    home.keygen("id_ecdsa", "-t ecdsa");
    home.run("ssh-keygen -q -I identity -s ca -h -n a.test id_ecdsa.pub");
    know(&home, &[("@cert-authority *", "ca")]);
    let (hosts, certificate) = (KnownHosts::load(home.folder.path(), None), home.blob("id_ecdsa-cert.pub"));
    let key = home.keyring.find("id_ecdsa", None).unwrap();
    let signature = home.keyring.sign(&key, request(None), &never).unwrap();
    assert_eq!(hosts.names_of(&certificate, &[]), ["a.test"]);
    assert!(verify(&certificate, b"data", &signature));

    let spoiled = |blob: &[u8]| -> Vec<Vec<u8>> {
        let altered = |at: usize| [&blob[..at], &[!blob[at]], &blob[at + 1..]].concat();
        (0..blob.len()).flat_map(|at| [blob[..at].to_vec(), altered(at)]).collect()
    };
    assert!(spoiled(&certificate).iter().all(|blob| hosts.names_of(blob, &[]).is_empty()));
    assert!(!spoiled(&key.blob).iter().any(|blob| verify(blob, b"data", &signature)));
    assert!(!spoiled(&signature).iter().any(|blob| verify(&key.blob, b"data", blob)));
}

#[test]
fn no_file_that_is_reached_through_the_project_names_a_host() {
    for set_up in [
        "mv hosts p; echo 'UserKnownHostsFile ~/.ssh/p/hosts' >config",
        "mv hosts p; ln -s p/hosts known_hosts",
        "ln -s ../hosts p/out; ln -s p/out known_hosts",
        "echo 'UserKnownHostsFile ~/.ssh/hosts' >p/config; ln -s p/config config",
        "echo 'UserKnownHostsFile ~/.ssh/hosts' >p/more; echo 'Include p/*' >config",
    ] {
        let home = Home::new();
        home.keygen("host", "");
        home.run(&format!("mkdir p; echo github.com $(cat host.pub) >hosts; {set_up}"));
        let names = |project| {
            KnownHosts::load(home.folder.path(), Some(&home.path(project)))
                .names_of(&home.blob("host.pub"), &[])
        };
        assert_eq!(names("other"), ["github.com"], "{set_up}");
        assert_eq!(names("p"), [""; 0], "{set_up}");
    }
}
