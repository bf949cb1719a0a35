//! JSON files that carry their format's version and are replaced in one step.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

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
            let (path, known) = (path.display(), Self::VERSION);
            let message = format!("{path} has format version {version}; this lbox reads up to {known}");
            return Err(Report::new(message).or_hint("upgrade lbox"));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(damaged)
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
    }
}
