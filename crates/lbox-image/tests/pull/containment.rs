//! An archive changes nothing outside its layer.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tar::EntryType;

use crate::support::*;

/// From a layer being unpacked, in `images/v1/scratch/ID/fs`, up to the canary's folder.
const UP: &str = "../../../../../outside";

/// A folder beside the store, and how it looked.
struct Canary {
    dir: PathBuf,
    before: String,
}

impl Canary {
    fn new(user: &User) -> Self {
        let dir = user.write("outside/canary", "intact").parent().unwrap().to_owned();
        Self { before: Self::describe(&dir), dir }
    }

    fn describe(dir: &Path) -> String {
        let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).chain([dir.to_owned()]);
        let described = paths.map(|path| {
            let status = path.symlink_metadata().unwrap();
            let facts = (status.mode(), status.uid(), status.nlink(), status.mtime(), status.ctime_nsec());
            format!(
                "{path:?} {facts:?} {:?} {:?}\n",
                fs::read(&path).ok(),
                xattr(&path, "user.overlay.opaque")
            )
        });
        described.collect()
    }

    fn is_intact(&self) -> bool {
        Self::describe(&self.dir) == self.before
    }
}

#[test]
fn the_canary_notices_an_unpacker_that_trusts_names() {
    let user = User::new();
    let layer = user.unpack(Tar::default().symlink("out", UP)).unwrap();
    let canary = Canary::new(&user);
    fs::write(layer.join("out/canary"), "changed").unwrap();
    assert!(!canary.is_intact());
}

#[test]
fn names_and_links_that_point_outside_are_refused() {
    let user = User::new();
    let canary = Canary::new(&user);
    let (relative, absolute) = (format!("{UP}/canary"), format!("{}/canary", canary.dir.display()));
    for (tar, cause) in [
        (Tar::default().file(&relative, "changed"), "`..`"),
        (Tar::default().pax(&[("path", relative.as_bytes())]).file("harmless", "changed"), "`..`"),
        (Tar::default().file(&format!("{UP}/.wh.canary"), ""), "`..`"),
        (Tar::default().link("link", &relative), "`..`"),
        (Tar::default().link("link", &absolute), "hard link to no file"),
        (Tar::default().symlink("out", UP).link("link", "out/canary"), "hard link to no file"),
        (Tar::default().file(".wh...", ""), "whiteout of no file"),
        (Tar::default().file("a/.wh.", ""), "whiteout of no file"),
        (Tar::default().symlink(".", UP), "not a directory"),
        (Tar::default().symlink("a", "a").file("a/b", ""), "loop of symlinks"),
        (Tar::default().pax(&[("path", "d/".repeat(200).as_bytes())]).dir("d", 0o755), "directories deep"),
    ] {
        user.assert_failed(user.unpack(tar), cause);
        assert!(canary.is_intact(), "{cause}");
    }
}

#[test]
fn absolute_names_and_symlinks_resolve_inside_the_layer() {
    let user = User::new();
    let canary = Canary::new(&user);
    let outside = canary.dir.to_str().unwrap();
    for (target, inside) in [(UP, "outside"), (outside, &outside[1..])] {
        let file = format!("{target}/canary");
        let tar = Tar::default().symlink("out", target).file("out/new", "1").file("out/.wh.canary", "");
        let tar = tar.file("out/.wh..wh..opq", "").dir("out/", 0o777);
        let tar = tar.symlink("file", &file).link("link", "file").file("link", "2").file("file", "3");
        let tar = tar.symlink("pipe", &file).entry(EntryType::Fifo, "pipe", b"", |_| {});
        let tar = tar.pax(&[("path", format!("{outside}/absolute").as_bytes())]).file("x", "4");
        let root = user.unpack(tar).unwrap();

        assert!(canary.is_intact(), "{target}");
        let paths = [&format!("{inside}/new"), "link", "file", &format!("{}/absolute", &outside[1..])];
        assert_eq!(paths.map(|path| fs::read_to_string(root.join(path)).unwrap()), ["1", "2", "3", "4"]);
    }
}

#[test]
fn a_pax_size_wins_so_no_entry_hides_in_data() {
    let user = User::new();
    let canary = Canary::new(&user);
    let hidden = Tar::default().file(&format!("{UP}/canary"), "changed").finish();
    let size = hidden.len().to_string();
    let tar = Tar::default().pax(&[("size", size.as_bytes())]);
    let root =
        user.unpack(tar.entry(EntryType::Regular, "outer", &hidden, |header| header.set_size(0))).unwrap();

    assert_eq!(fs::read(root.join("outer")).unwrap(), hidden);
    assert!(canary.is_intact());
}

#[test]
fn sizes_that_lie_are_refused() {
    let user = User::new();
    let sparse = || Tar::default().pax(&[("GNU.sparse.realsize", b"10")]);
    for (tar, cause) in [
        (Tar::default().pax(&[("size", b"999999")]).file("a", "short"), "ends in the middle"),
        (Tar::default().pax(&[("size", b"18446744073709551615")]).file("a", ""), "too large"),
        (Tar::default().pax(&[("size", b"-1")]).file("a", ""), "malformed number"),
        (Tar::default().entry(EntryType::XHeader, "x", b"", |header| header.set_size(1 << 40)), "1 MiB"),
        (Tar::default().entry(EntryType::XHeader, "x", b"99 a=b\n", |_| {}), "PAX record"),
        (sparse().file("a", "1\n8\n8\n"), "sparse file"),
        (sparse().file("a", "99999999999\n"), "sparse file"),
    ] {
        user.assert_failed(user.unpack(tar), cause);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default() })]

    #[test]
    fn no_mix_of_entries_gets_out(
        entries in prop::collection::vec((0..5, "([ab]/){0,2}(a|b|canary|\\.wh\\.a|\\.wh\\.canary)", 0..4usize), 1..12),
    ) {
        let user = User::new();
        let canary = Canary::new(&user);
        let targets = [UP, canary.dir.to_str().unwrap(), "a/canary", "b/.."];
        let start = Tar::default().symlink("a", UP).symlink("b", targets[1]);
        let tar = entries.iter().fold(start, |tar, (kind, path, target)| match kind {
            0 => tar.file(path, "changed"),
            1 => tar.dir(path, 0o777),
            2 => tar.link(path, "a/canary"),
            _ => tar.symlink(path, targets[*target]),
        });
        if let Err(report) = user.unpack(tar) {
            prop_assert!(report.message.contains("a layer is corrupt"), "{report}");
        }
        prop_assert!(canary.is_intact());
    }
}
