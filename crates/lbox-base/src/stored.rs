//! JSON files that carry their format's version and are replaced in one step.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Context, Report, Result};

/// A struct that is stored as a JSON object with a `version` key.
pub trait Stored: Serialize + DeserializeOwned {
    const VERSION: u32;

    /// Reads the file, or gives `None` if there is none.
    fn load(path: &Path) -> Result<Option<Self>> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let damaged = |error| {
            Report::new(format!("{} is damaged: {error}", path.display()))
                .or_hint("restore the file from a backup, or delete it to start afresh")
        };
        let Header { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if version > Self::VERSION {
            return Err(too_new(path, version, Self::VERSION));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(damaged)
    }

    /// Whether a later lbox wrote the file.
    fn is_newer(path: &Path) -> bool {
        let header = fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<Header>(&bytes).ok());
        header.is_some_and(|header| header.version > Self::VERSION)
    }

    fn save(&self, path: &Path) -> Result<()> {
        let versioned = Versioned { version: Self::VERSION, content: self };
        let json = serde_json::to_vec_pretty(&versioned);
        replace(path, &json.with_context(|| format!("cannot write {}", path.display()))?)
    }
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    content: &'a T,
}

fn too_new(path: &Path, version: u32, known: u32) -> Report {
    let message = format!("{} has format version {version}; this lbox reads up to {known}", path.display());
    Report::new(message).or_hint("upgrade lbox")
}

/// For a folder whose name ends in its version, as `reowned-v1` does: fails if a later one lies beside it.
pub fn refuse_newer_beside(folder: &Path) -> Result<()> {
    fn split(path: &Path) -> Option<(&str, u32)> {
        let (stem, version) = path.file_name()?.to_str()?.rsplit_once('v')?;
        Some((stem, version.parse().ok()?))
    }
    let Some(((stem, known), parent)) = split(folder).zip(folder.parent()) else { return Ok(()) };
    // Whoever goes on to use the folder reports why it cannot be listed.
    for other in paths_in(parent).unwrap_or_default() {
        if let Some((_, version)) = split(&other).filter(|(name, version)| *name == stem && *version > known)
        {
            return Err(too_new(&other, version, known));
        }
    }
    Ok(())
}

/// What a folder holds, in order. One that is missing holds nothing.
pub fn paths_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed: io::Result<Vec<PathBuf>> = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    let mut paths = listed.with_context(|| format!("cannot list {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// Writes a private file so that a reader, or a crash, finds the old content or the new.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(content)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note {
        text: String,
    }

    impl Stored for Note {
        const VERSION: u32 = 2;
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("note.json");
        assert_eq!(Note::load(&path), Ok(None));

        let note = Note { text: "kept".into() };
        note.save(&path).unwrap();
        assert_eq!(Note::load(&path), Ok(Some(note)));

        fs::write(&path, r#"{"version": 3, "body": []}"#).unwrap();
        assert!(Note::load(&path).unwrap_err().message.contains("note.json has format version 3"));
        assert!(Note::is_newer(&path));
    }

    #[test]
    fn a_newer_folder_is_refused_by_name() {
        let dir = tempfile::tempdir().unwrap();
        let own = dir.path().join("notes-v2");
        for harmless in ["notes-v1", "notes-v2", "other-v3", "v3", "notes-vx"] {
            fs::create_dir(dir.path().join(harmless)).unwrap();
        }
        assert_eq!(refuse_newer_beside(&own), Ok(()));
        fs::create_dir(dir.path().join("notes-v10")).unwrap();
        assert!(refuse_newer_beside(&own).unwrap_err().message.contains("notes-v10 has format version 10"));
    }
}
