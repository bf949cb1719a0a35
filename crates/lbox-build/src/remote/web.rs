//! A file from a URL.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use lbox_base::{Context, Report, Result};
use percent_encoding::percent_decode_str;
use sha2::digest::DynDigest;
use sha2::{Sha256, Sha384, Sha512};
use url::Url;

use super::Fetched;
use crate::failure::with_refusals;
use crate::run::Sandbox;

/// What Docker calls a file whose URL gives it no name.
const UNNAMED: &str = "__unnamed__";
const MAX_DOWNLOAD: u64 = 16 << 30;

/// Moves this process behind the gateway for good.
pub(super) fn download(url: &Url, checksum: Option<&str>, sandbox: &Sandbox, into: &Path) -> Result<Fetched> {
    let (algorithm, mut hash): (_, Box<dyn DynDigest>) = match checksum.and_then(|text| text.split_once(':'))
    {
        Some((name @ "sha384", _)) => (name, Box::new(Sha384::default())),
        Some((name @ "sha512", _)) => (name, Box::new(Sha512::default())),
        _ => ("sha256", Box::new(Sha256::default())),
    };
    let path = into.join(file_name(url));
    let step = || format!("cannot write {}", path.display());
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path).with_context(step)?;

    sandbox.enter_network()?;
    let started = SystemTime::now();
    let modified = lbox_image::stream(url, MAX_DOWNLOAD, &mut |piece| {
        hash.update(piece);
        file.write_all(piece).with_context(step).map_err(|report| report.or_hint("free some disk space"))
    })
    .map_err(|report| with_refusals(report, &sandbox.refusals(started)))?;
    let modified = modified.and_then(|date| httpdate::parse_http_date(&date).ok());
    file.set_modified(modified.unwrap_or(UNIX_EPOCH)).with_context(step)?;

    let digest = format!("{algorithm}:{}", hex::encode(hash.finalize()));
    match checksum {
        Some(wanted) if !wanted.eq_ignore_ascii_case(&digest) => {
            Err(Report::new(format!("its digest is {digest}, but --checksum says {wanted}"))
                .or_hint("find out why the file changed before you correct --checksum"))
        }
        _ => Ok(Fetched { path, digest }),
    }
}

/// The last part of the path as it was written: no redirect or header has a say.
fn file_name(url: &Url) -> String {
    let path: Vec<u8> = percent_decode_str(url.path()).collect();
    match path.rsplit(|byte| *byte == b'/').find(|name| !name.is_empty()) {
        None | Some(b"." | b"..") => UNNAMED.into(),
        Some(name) => String::from_utf8_lossy(name).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_after_the_last_part_of_the_path() {
        for (path, name) in [
            ("/a/b.txt?c=d/e#f", "b.txt"),
            ("/a/b/", "b"),
            ("/a%20b", "a b"),
            ("/..%2f..%2fup", "up"),
            ("/a%2f..", UNNAMED),
            ("", UNNAMED),
        ] {
            assert_eq!(file_name(&format!("https://example.org{path}").parse().unwrap()), name, "{path}");
        }
    }
}
