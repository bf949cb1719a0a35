//! What comes from a registry, and the names that lead there.

#[path = "../../crates/lbox-runtime/src/ids/accounts.rs"]
mod accounts;
#[path = "../../crates/lbox-image/src/unpack/archive.rs"]
mod archive;
#[path = "../../crates/lbox-image/src/unpack/pax.rs"]
mod pax;

use std::io::{self, BufRead, BufReader};

use accounts::Accounts;
use archive::Archive;
use lbox_features::Location;
use lbox_image::{ArtifactManifest, Challenge, Document, Reference};

use crate::input::{assert_inert, parts};

/// An image's or a Feature's name. Both are stored as text.
pub fn reference(data: &[u8]) {
    let [text] = parts(data);
    if let Ok(reference) = text.parse::<Reference>() {
        for written in [reference.to_string(), reference.short()] {
            assert!(written.bytes().all(|byte| byte.is_ascii_graphic()), "{written:?}");
            assert_eq!(written.parse().ok().as_ref(), Some(&reference), "{written}");
        }
    }
    if let Ok(Location::Remote(remote)) = Location::parse(&text) {
        assert_eq!(Location::parse(&remote.to_string()), Ok(Location::Remote(remote)));
    }
}

/// Parts: a manifest, an image's configuration, and a `WWW-Authenticate` header.
pub fn manifest(data: &[u8]) {
    let [manifest, config, challenge] = parts(data);
    if let Ok(Document::Image(image)) = Document::parse(manifest.as_bytes()) {
        assert!(ArtifactManifest::parse(manifest.as_bytes()).is_ok());
        if let Ok((_, layers)) = image.with_config(config.as_bytes()) {
            let is_first =
                |place: usize| layers[..place].iter().all(|it| it.diff_id != layers[place].diff_id);
            assert!(!layers.is_empty() && (0..layers.len()).all(is_first));
        }
    }
    if let Some(Challenge::Bearer { realm, .. }) = Challenge::parse(&challenge) {
        assert!(challenge.contains(&realm));
    }
}

/// A layer has the same entries however it arrives, and their data lies within their files.
pub fn archive(data: &[u8]) {
    // Hardly any change would get past a header's checksum.
    let mut data = data.to_vec();
    for block in data.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    assert_eq!(entries(&data[..]), entries(BufReader::with_capacity(101, &data[..])));
}

/// The path of each, and how much data it had.
fn entries(stream: impl BufRead) -> Vec<(Vec<u8>, u64)> {
    let (mut archive, mut found) = (Archive::new(stream), Vec::new());
    while let Ok(Some(entry)) = archive.next() {
        let length = io::copy(archive.data(), &mut io::sink()).expect("memory can be read");
        assert!(length <= entry.extents.iter().map(|(_, length)| length).sum());
        assert!(entry.extents.iter().all(|(offset, length)| offset + length <= entry.size));
        found.push((entry.path, length));
    }
    found
}

/// Parts: an image's `passwd` and `group`, and a user.
pub fn accounts(data: &[u8]) {
    let [passwd, group, user] = parts(data);
    match Accounts::parse(&passwd, &group).resolve(&user, &[]) {
        Ok(account) => {
            assert!(account.groups.contains(&account.gid));
            assert!(account.home.starts_with('/') && account.usable_shell().starts_with('/'));
        }
        Err(report) => assert_inert(report.message + &report.hint.unwrap_or_default(), ""),
    }
}
