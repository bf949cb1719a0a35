//! Tells the host's own files from those that a box could have written or chosen.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

const MAX_LINKS: usize = 40;

/// The real path, or `None` if the way there leads through the project, whose own real path is given.
/// A relative path starts in the project.
///
/// Follows links one at a time: the end result alone would hide a link in the project that leads out.
pub fn resolve_outside(path: &Path, real_project: &Path) -> io::Result<Option<PathBuf>> {
    let mut rest = real_project.join(path);
    let (mut done, mut links) = (PathBuf::new(), 0);
    loop {
        let mut components = rest.components();
        let Some(component) = components.next() else { return Ok(Some(done)) };
        let mut next = components.as_path().to_owned();
        match component {
            Component::ParentDir => drop(done.pop()),
            Component::CurDir => {}
            _ => done.push(component),
        }
        if done.starts_with(real_project) {
            return Ok(None);
        }
        if fs::symlink_metadata(&done)?.is_symlink() {
            links += 1;
            if links > MAX_LINKS {
                return Err(io::Error::other("it has too many symbolic links"));
            }
            next = fs::read_link(&done)?.join(next);
            done.pop();
        }
        rest = next;
    }
}

/// The path without links or, if it leads nowhere, as it is.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
