//! Files that the CLI prepared for the box, since only it can read the user's configuration.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use lbox_base::{Context, Result};
use lbox_runtime::fs::{Kind, Root, fd_path};
use lbox_runtime::init::BINARY;

use crate::Furnishing;

const MAX_EXTENDED: u64 = 1 << 20;

/// Call it while `/.lbox` is writable, and before any folder of the host is mounted.
pub(crate) fn place(root: &Root, furnishings: &[Furnishing], notices: &mut Vec<String>) -> Result<()> {
    for furnishing in furnishings {
        match furnishing {
            Furnishing::File { path, content } => root.write(path, content, 0o644)?,
            Furnishing::Program { path } => {
                link(root, BINARY, path.as_ref())
                    .with_context(|| format!("cannot create {path} in the box"))?;
            }
            // The rest is in the image's own files, where anything may stand in the way.
            Furnishing::Link { path, target } => {
                notices.extend(failure(path, link(root, target, path.as_ref())))
            }
            Furnishing::Include { path, text } => notices.extend(failure(path, extend(root, path, text))),
        }
    }
    Ok(())
}

fn failure(path: &str, outcome: io::Result<()>) -> Option<String> {
    outcome.err().map(|error| format!("cannot set up {path} in the box: {error}"))
}

/// Leaves alone whatever is there already.
fn link(root: &Root, target: &str, path: &Path) -> io::Result<()> {
    let (folder, _) = root.ensure(path.parent().unwrap_or(path), Kind::Directory)?;
    match rustix::fs::symlinkat(target, folder, path.file_name().unwrap_or_default()) {
        Err(rustix::io::Errno::EXIST) => Ok(()),
        linked => Ok(linked?),
    }
}

fn extend(root: &Root, path: &str, text: &str) -> io::Result<()> {
    let (place, _) = root.ensure(path.as_ref(), Kind::File)?;
    let place = File::from(place);
    if !place.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut content = Vec::new();
    File::open(fd_path(&place))?.take(MAX_EXTENDED).read_to_end(&mut content)?;
    if String::from_utf8_lossy(&content).contains(text.trim()) {
        return Ok(());
    }
    write!(File::options().append(true).open(fd_path(&place))?, "\n{text}")
}
