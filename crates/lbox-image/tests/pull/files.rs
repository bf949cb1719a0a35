//! What an archive's entries become.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;
use std::process::{Command, Stdio};

use tar::EntryType;

use crate::support::*;

/// cap_dac_override and cap_fowner, whose mask is the byte of a line break.
const CAPABILITY: [u8; 20] = [1, 0, 0, 2, b'\n', 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

fn owner_and_mode(path: &Path) -> (u32, u32, u32) {
    let status = path.symlink_metadata().unwrap();
    (status.uid(), status.gid(), status.mode() & 0o7777)
}

#[test]
fn owners_modes_times_and_links_are_kept() {
    let tar = Tar::default()
        .dir("locked/", 0)
        .dir("usr/", 0o555)
        .entry(EntryType::Regular, "usr/bin/su", b"su", |header| {
            header.set_mode(0o6755);
            header.set_uid(1000);
            header.set_gid(65535);
        })
        .link("locked/su", "usr/bin/su")
        .symlink("bin", "/usr/bin")
        .pax(&[("mtime", b"5.25")])
        .file("bin/through", "")
        .entry(EntryType::Fifo, "usr/pipe", b"", |_| {})
        .entry(EntryType::Char, "null", b"", |_| {})
        .entry(EntryType::Block, "disk", b"", |_| {});
    let user = User::new();
    let root = user.unpack(tar).unwrap();
    let status = |path| root.join(path).symlink_metadata().unwrap();

    assert_eq!(owner_and_mode(&root.join("usr/bin/su")), (1001, 65536, 0o6755));
    for (path, mode) in [("", 0o755), ("usr/bin", 0o755), ("usr", 0o555), ("locked", 0), ("bin", 0o777)] {
        assert_eq!(owner_and_mode(&root.join(path)), (1, 1, mode), "{path}");
    }
    for path in ["usr", "locked", "usr/bin/su", "bin", "usr/pipe"] {
        assert_eq!(status(path).mtime(), Tar::MTIME, "{path}");
    }
    assert_eq!((status("usr/bin/through").mtime(), status("usr/bin/through").mtime_nsec()), (5, 250_000_000));
    assert_eq!(status("locked/su").ino(), status("usr/bin/su").ino());
    assert!(status("usr/pipe").file_type().is_fifo());
    assert!(!root.join("null").exists() && !root.join("disk").exists());
}

#[test]
fn only_user_attributes_and_capabilities_are_kept() {
    let dropped =
        ["user.overlay.opaque", "user.overlay.redirect", "trusted.overlay.opaque", "security.other"];
    let keys = dropped.map(|name| format!("SCHILY.xattr.{name}"));
    let mut records: Vec<_> = keys.iter().map(|key| (key.as_str(), &b"y"[..])).collect();
    records.extend([
        ("SCHILY.xattr.user.note", &b"a\nb"[..]),
        ("SCHILY.xattr.security.capability", &CAPABILITY),
    ]);
    let user = User::new();
    let file = user.unpack(Tar::default().pax(&records).file("ping", "x")).unwrap().join("ping");

    assert_eq!(xattr(&file, "user.note").unwrap(), b"a\nb");
    let expected = [&[1, 0, 0, 3], &CAPABILITY[4..], &[1, 0, 0, 0]].concat();
    assert_eq!(xattr(&file, "security.capability").unwrap(), expected);
    assert_eq!(dropped.map(|name| xattr(&file, name)), [None, None, None, None]);
}

#[test]
fn later_entries_replace_earlier_ones() {
    let tar =
        Tar::default().file("a/b/c", "").file("a", "file").file("d", "").dir("d", 0o700).file("d/e", "");
    let tar = tar.file("one", "old").link("two", "one").file("one", "new").link("two", "two").dir("d", 0o711);
    let user = User::new();
    let root = user.unpack(tar).unwrap();

    let read = |path| fs::read_to_string(root.join(path)).unwrap();
    assert_eq!(["a", "d/e", "one", "two"].map(read), ["file", "", "new", "old"]);
    assert_eq!(owner_and_mode(&root.join("d")).2, 0o711);
}

#[test]
fn ids_outside_the_range_are_remapped_with_one_warning() {
    let far = |name| Tar::default().pax(&[("uid", b"1000660000"), ("gid", b"65536")]).file(name, "").finish();
    let (user, server) = (User::new(), Server::of(Content::of(&[far("a"), far("b")])));
    let image = user.pull(&server.image()).unwrap();

    assert_eq!(owner_and_mode(&image.layers[0].join("a")), (65535, 65535, 0o644));
    assert_eq!((user.events.with("warning"), user.events.with("above 65535 (2 in all)")), (1, 1));
}

#[test]
fn sparse_files_and_long_names_from_gnu_tar_are_read() {
    let (user, name) = (User::new(), "n".repeat(200));
    let original = user.write(&name, "");
    let file = fs::File::options().write(true).open(&original).unwrap();
    (1..40).for_each(|place| file.write_all_at(b"data", place << 16).unwrap());
    file.set_len(4 << 20).unwrap();

    for format in ["gnu", "posix"] {
        let tar = Command::new("tar").args(["-cSH", format, &name]).current_dir(&user.home).output().unwrap();
        let server = Server::of(Content::of(&[tar.stdout]));
        let copy = user.pull(&server.image()).unwrap().layers[0].join(&name);
        assert!(fs::read(&copy).unwrap() == fs::read(&original).unwrap(), "{format}");
        assert!(copy.metadata().unwrap().blocks() * 512 < 1 << 20, "{format}");
    }
}

/// The real arrangement: pulled and mounted in a user namespace, as far as the kernel allows there.
#[test]
fn layers_pulled_in_a_user_namespace_stack_in_overlayfs() {
    const FIRST_SUBORDINATE: u32 = 700_000;
    if pulled_as_child() {
        return;
    }
    let lower = ["gone", "kept", "opaque/old", "early/old", "late/old", "merged/old"];
    let lower = lower.into_iter().fold(Tar::default(), |tar, path| tar.file(path, ""));
    let lower = lower.pax(&[("SCHILY.xattr.security.capability", &CAPABILITY)]).file("ping", "x").finish();
    let upper =
        [".wh.gone", "opaque/new", "opaque/.wh..wh..opq", ".wh.early", "early/new", "late/new", ".wh.late"];
    let upper = upper.into_iter().fold(Tar::default(), |tar, path| tar.file(path, ""));
    let upper = upper.dir("merged", 0).file("merged/new", "").finish();
    let (user, server) = (User::new(), Server::of(Content::of(&[lower.clone(), upper.clone()])));

    let script = r#"echo; read -r _; exec sh -ec '"$@" >/dev/null; cd "$CHILD_HOME/images/v1/layers"
        mount -t overlay -o "userxattr,lowerdir=$LOWER" none ../scratch; cd ../scratch; find . ! -type d | sort' - "$@""#;
    let layers = format!("{}/fs:{}/fs", &digest(&upper)[7..], &digest(&lower)[7..]);
    let mut command = Command::new("unshare");
    command.args(["-Um", "sh", "-c", script, "-"]).arg(std::env::current_exe().unwrap()).env("LOWER", layers);
    let command = as_child(&mut command, &user, &server.image());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    for map in ["uid_map", "gid_map"] {
        fs::write(format!("/proc/{}/{map}", child.id()), format!("0 0 1\n1 {FIRST_SUBORDINATE} 65536"))
            .unwrap();
    }
    child.stdin.take().unwrap().write_all(b"\n").unwrap();

    let seen = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(seen, "./early/new\n./kept\n./late/new\n./merged/new\n./merged/old\n./opaque/new\n./ping\n");
    let ping = user.store.list().unwrap()[0].layers[0].join("ping");
    assert_eq!(owner_and_mode(&ping).0, FIRST_SUBORDINATE);
    assert_eq!(xattr(&ping, "security.capability").unwrap()[20..], FIRST_SUBORDINATE.to_le_bytes());
}
