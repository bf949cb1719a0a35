//! Names a layer by all that it holds but its times, so that a copy which comes out as before is known.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{lgetxattr, llistxattr};
use sha2::{Digest, Sha256};

/// What overlayfs notes for itself, and not the same each time.
const BOOKKEEPING: [&[u8]; 3] = [b"user.overlay.uuid", b"user.overlay.origin", b"user.overlay.impure"];
/// The kernel's limit for an attribute, and for the list of them.
const BUFFER: usize = 64 << 10;

/// Nothing may write to `layer` meanwhile.
pub fn digest(layer: &Path) -> io::Result<String> {
    let (mut hasher, mut first_names) = (Sha256::new(), HashMap::new());
    let (mut names, mut buffer) = (vec![0; BUFFER], vec![0; BUFFER]);
    let mut left = vec![layer.to_owned()];
    while let Some(path) = left.pop() {
        let status = path.symlink_metadata()?;
        let name = &path.as_os_str().as_bytes()[layer.as_os_str().len()..];
        field(&mut hasher, name);
        field(&mut hasher, [status.mode(), status.uid(), status.gid()].map(u32::to_le_bytes).as_flattened());

        let length = llistxattr(&path, &mut names[..])?;
        let mut attributes: Vec<_> = names[..length].split(|byte| *byte == 0).collect();
        attributes.retain(|attribute| !attribute.is_empty() && !BOOKKEEPING.contains(attribute));
        attributes.sort_unstable();
        field(&mut hasher, &attributes.join(&0));
        for attribute in attributes {
            let length = lgetxattr(&path, attribute, &mut buffer[..])?;
            field(&mut hasher, &buffer[..length]);
        }

        if status.is_dir() {
            let start = left.len();
            for entry in fs::read_dir(&path)? {
                left.push(entry?.path());
            }
            left[start..].sort_unstable();
        } else if status.is_symlink() {
            field(&mut hasher, fs::read_link(&path)?.as_os_str().as_bytes());
        } else if status.is_file() {
            field(&mut hasher, first_names.entry(status.ino()).or_insert_with(|| name.to_vec()));
            hasher.update(status.len().to_le_bytes());
            let mut file = File::open(&path)?;
            while let count @ 1.. = file.read(&mut buffer)? {
                hasher.update(&buffer[..count]);
            }
        } else {
            hasher.update(status.rdev().to_le_bytes());
        }
    }
    Ok(hex::encode(hasher.finalize()))
}

fn field(hasher: &mut Sha256, bytes: &[u8]) {
    hasher.update((bytes.len() as u64).to_le_bytes());
    hasher.update(bytes);
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rustix::fs::{XattrFlags, setxattr};

    use super::*;

    #[test]
    fn everything_counts_but_times() {
        let after = |script: &str, attribute: Option<&str>| {
            let layer = tempfile::tempdir().unwrap();
            let script = format!("mkdir d; echo a > d/f; echo a > g; ln -s g l; {script}");
            assert!(
                Command::new("sh").args(["-ec", &script]).current_dir(&layer).status().unwrap().success()
            );
            if let Some(name) = attribute {
                setxattr(layer.path().join("d"), name, b"y", XattrFlags::empty()).unwrap();
            }
            digest(layer.path()).unwrap()
        };
        let plain = after("", None);
        assert_eq!(after("touch -t 200001010000 d d/f", Some("user.overlay.impure")), plain);
        assert_ne!(after("", Some("user.overlay.opaque")), plain);
        for change in ["echo b > g", "chmod +x g", "mv d/f f", "ln -sf d l", "ln -f g d/f", "mkfifo p"] {
            assert_ne!(after(change, None), plain, "{change}");
        }
    }
}
