//! Artifacts, downloads, and archives that are not layers.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use lbox_image::{Owners, artifact, download, unpack_archive};
use serde_json::json;
use tar::EntryType;

use crate::support::*;

#[test]
fn an_artifact_is_verified_and_capped() {
    let (user, mut content) = (User::new(), Content::default());
    let (config, layer) = (content.add("other", b""), content.add("layer", b"12345"));
    content.tag(&json!({"config": config, "layers": [layer], "annotations": {"a": "b"}}));
    let fetch = |content: &Content, limit| {
        artifact(&user.source(&Server::of(content.clone()).image()).unwrap(), limit, &user.events)
    };
    let found = fetch(&content, 5).unwrap();
    assert_eq!(found.digest.to_string(), digest(&content.0["latest"]));
    assert_eq!((found.layer.as_slice(), found.annotations["a"].as_str()), (&b"12345"[..], "b"));
    assert!(fetch(&content, 4).unwrap_err().message.contains("larger than"));
    content.0.insert(digest(b"12345"), b"54321".into());
    assert!(fetch(&content, 5).unwrap_err().message.contains("should have"));
}

#[test]
fn a_download_needs_https_and_is_capped() {
    let (mut user, (server, certificate)) = (User::new(), Server::tls(|_| Reply::ok("12345")));
    user.set("SSL_CERT_FILE", user.write("ca.pem", certificate));
    let fetch = |scheme, limit| {
        download(
            &format!("{scheme}://{}/a?secret", server.host()),
            limit,
            &user.registries,
            user.environment.clone(),
            &|_, _, _| Ok(()),
        )
    };
    assert_eq!(fetch("https", 5).unwrap(), b"12345");
    let large = fetch("https", 4).unwrap_err().message;
    assert!(large.contains("larger than") && !large.contains("secret"), "{large}");
    assert!(fetch("http", 5).unwrap_err().hint.unwrap().contains("https://"));
}

#[test]
fn a_plain_archive_joins_what_is_there() {
    let tar = Tar::default().dir("./", 0o700).file(".wh.kept", "").symlink("out", "..").file("out/file", "x");
    let tar = tar.entry(EntryType::Regular, "tool", b"", |header| {
        header.set_mode(0o4555);
        header.set_uid(7);
    });
    let archive = gzip(&tar.finish());
    for (owners, uid, mode) in
        [(Owners::Archive, 8, 0o4555), (Owners::Fixed(2, 2), 3, 0o4555), (Owners::Caller, 0, 0o755)]
    {
        let user = User::new();
        let into = user.write("tree/kept", "").with_file_name("");
        let before = into.metadata().unwrap().mode();
        unpack_archive(&archive[..], &into, owners, u64::MAX).unwrap();
        assert!(["kept", ".wh.kept", "file"].iter().all(|name| into.join(name).is_file()));
        assert!(!user.home.join("file").exists());
        let tool = fs::metadata(into.join("tool")).unwrap();
        assert_eq!((tool.uid(), tool.mode() & 0o7777, into.metadata().unwrap().mode()), (uid, mode, before));
        assert!(
            unpack_archive(&archive[..], &into, owners, 1000).unwrap_err().message.contains("more than 1000")
        );
    }
}

#[test]
fn holes_count_towards_the_limit_and_the_caller_gets_no_fifo() {
    let user = User::new();
    let script = "truncate -s 1M holes; mkfifo fifo; tar -cS holes fifo";
    let archive = Command::new("sh").args(["-ec", script]).current_dir(&user.home).output().unwrap().stdout;
    assert!(archive.len() < 1 << 19);
    for (owners, has_fifo) in [(Owners::Archive, true), (Owners::Caller, false)] {
        let into = tempfile::tempdir().unwrap();
        let unpack = |limit| unpack_archive(&archive[..], into.path(), owners, limit);
        assert!(unpack(1 << 19).unwrap_err().message.contains("holds more than"));
        unpack(1 << 20).unwrap();
        assert_eq!(into.path().join("fifo").exists(), has_fifo);
    }
}
