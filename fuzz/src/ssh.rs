//! SFTP's fields, and OpenSSH's files.

#[path = "../../crates/lbox-ssh/src/sftp/wire.rs"]
mod wire;

use std::fs;

use lbox_keys::KnownHosts;
use wire::{Fields, Reply};

use crate::input::{assert_inert, parts};
use crate::key::PublicKey;

/// The fields of an `OPEN`, which has every kind. No request is carried out, as it could name any file.
pub fn sftp(data: &[u8]) {
    let mut fields = Fields(data);
    let (Ok(kind), Ok(id), Ok(path), Ok(flags)) = (fields.u8(), fields.u32(), fields.bytes(), fields.u32())
    else {
        return;
    };
    let packet = Reply::new(kind).bytes(path).u32(flags).into_packet(id);
    assert_eq!(Fields(&packet).bytes().ok(), data.strip_suffix(fields.0));
    assert!(fields.attributes().ok().and_then(|it| it.mode).is_none_or(|mode| mode <= 0o7777));
}

/// Parts: `known_hosts`, `config`, and a host that a box names.
pub fn files(data: &[u8]) {
    let [known_hosts, config, host] = parts(data);
    // These lead to files outside the scratch home.
    if ["include", "knownhostsfile"].iter().any(|keyword| config.to_ascii_lowercase().contains(keyword)) {
        return;
    }
    let home = tempfile::tempdir().expect("a scratch home");
    let load = |known_hosts: &str| {
        let folder = home.path().join(".ssh");
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(folder.join("config"), &config))
            .and_then(|()| fs::write(folder.join("known_hosts"), known_hosts))
            .expect("a scratch home can be written");
        KnownHosts::load(home.path(), None)
    };
    let hosts = load(&known_hosts);
    let for_box = hosts.text_for_box();
    assert_inert(&for_box, "\n");
    assert_eq!(load(&for_box).text_for_box(), for_box);

    let keys = known_hosts.lines().filter_map(|line| PublicKey::from_line(line.split_once(' ')?.1));
    for key in keys.take(4) {
        let names = hosts.names_of(&key.blob, &[(host.clone(), 22), (host.clone(), 2222)]);
        assert!(names.is_empty() || !hosts.is_revoked(&key.blob));
        assert_inert(names.concat(), "");
    }
}
