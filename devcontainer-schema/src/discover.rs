//! Finds a project's configuration files.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// The configuration files of `folder`, in the specification's order: `.devcontainer/devcontainer.json`,
/// `.devcontainer.json`, then each `.devcontainer/*/devcontainer.json` by name.
///
/// A path may be, or pass through, a symlink, and may be no regular file: opening it safely is up to the
/// caller. Such a path is listed so that it gets an error rather than being passed over.
pub fn discover(folder: impl AsRef<Path>) -> io::Result<Vec<PathBuf>> {
    let folder = folder.as_ref();
    let directory = folder.join(".devcontainer");
    let mut nested = Vec::new();
    for entry in unless_absent(fs::read_dir(&directory), &directory)?.into_iter().flatten() {
        nested.push(entry?.path().join("devcontainer.json"));
    }
    nested.sort();

    let mut found = Vec::new();
    for path in [directory.join("devcontainer.json"), folder.join(".devcontainer.json")] {
        if unless_absent(fs::symlink_metadata(&path), &path)?.is_some() {
            found.push(path);
        }
    }
    // Sub-folders also hold other things, such as a database's files that only its own user can read.
    found.extend(nested.into_iter().filter(|path| fs::symlink_metadata(path).is_ok()));
    Ok(found)
}

fn unless_absent<T>(result: io::Result<T>, path: &Path) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(io::Error::new(error.kind(), format!("{path:?}: {error}"))),
    }
}
