//! Reads the host's files, but none that the box could have written or chosen.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use lbox_base::host_path::{real, resolve_outside};

const MAX_SIZE: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("it is reached through the project folder, which the box can write")]
    InProject,
    #[error("it does not exist")]
    Missing,
    #[error("it is not a regular file of at most 4 MiB")]
    Unfit,
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Missing,
            _ => Self::Io(error),
        }
    }
}

pub struct HostFiles<'a> {
    pub home: &'a Path,
    pub project: &'a Path,
    pub real_project: PathBuf,
}

impl<'a> HostFiles<'a> {
    pub fn new(home: &'a Path, project: &'a Path) -> Self {
        Self { home, project, real_project: real(project) }
    }

    /// Expands `~/`. `~user/` needs the user database, so it is known only for the home folder's own name.
    pub fn expand(&self, path: &str) -> PathBuf {
        match path.strip_prefix('~').and_then(|path| path.split_once('/')) {
            Some((user, rest)) if user.is_empty() || self.home.ends_with(user) => {
                self.home.join(rest.trim_start_matches('/'))
            }
            _ => path.into(),
        }
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>, Unread> {
        let path = self.resolve(path)?;
        let metadata = fs::metadata(&path)?;
        let mut content = Vec::new();
        if path != Path::new("/dev/null") {
            if !metadata.is_file() || metadata.len() > MAX_SIZE {
                return Err(Unread::Unfit);
            }
            fs::File::open(path)?.take(MAX_SIZE).read_to_end(&mut content)?;
        }
        Ok(content)
    }

    /// Git resolves a relative path in the repository, so one is refused.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, Unread> {
        resolve_outside(path, &self.real_project)?.ok_or(Unread::InProject)
    }
}
