//! Reads the host's files, but none that the box could have written or chosen.

use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

const MAX_SIZE: u64 = 4 << 20;
const MAX_LINKS: usize = 40;

#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("it is reached through the project folder, which the box can write")]
    InProject,
    #[error("it does not exist")]
    Missing,
    #[error("it is not a regular file of at most 4 MiB")]
    Unfit,
    #[error("it has too many symbolic links")]
    Loop,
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

    /// Follows links one at a time: the end result alone would hide a link in the project that leads out.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, Unread> {
        // Git resolves a relative path in the repository.
        let mut rest = self.real_project.join(path);
        let (mut done, mut links) = (PathBuf::new(), 0);
        loop {
            let mut components = rest.components();
            let Some(component) = components.next() else { return Ok(done) };
            let mut next = components.as_path().to_owned();
            match component {
                Component::ParentDir => drop(done.pop()),
                Component::CurDir => {}
                _ => done.push(component),
            }
            if done.starts_with(&self.real_project) {
                return Err(Unread::InProject);
            }
            if fs::symlink_metadata(&done)?.is_symlink() {
                links += 1;
                if links > MAX_LINKS {
                    return Err(Unread::Loop);
                }
                next = fs::read_link(&done)?.join(next);
                done.pop();
            }
            rest = next;
        }
    }
}

pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
