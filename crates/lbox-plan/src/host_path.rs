//! Host paths that an untrusted party names, or can change under us.
//!
//! A path is first resolved by hand, which shows every symlink on the way. What comes out has no
//! link in it, and is opened so that the kernel refuses one that was swapped in since.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use lbox_base::Context;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, mkdirat, openat2};
use rustix::io::Errno;

use crate::Host;
use crate::error::Error;

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Where a path leads, and how. The end need not exist.
#[derive(Debug, Clone)]
pub(crate) struct Resolved {
    asked: PathBuf,
    pub path: PathBuf,
    /// Where each symlink that was followed lies.
    pub links: Vec<PathBuf>,
}

impl Resolved {
    pub fn new(absolute: &Path) -> Result<Self, Error> {
        let mut resolved = Self { asked: absolute.into(), path: "/".into(), links: Vec::new() };
        resolved.walk(absolute).map_err(|source| Error::Read { path: absolute.into(), source })?;
        Ok(resolved)
    }

    /// A path that was resolved earlier. Reading it fails if it has a link in it now.
    pub fn linkless(path: &Path) -> Self {
        Self { asked: path.into(), path: path.into(), links: Vec::new() }
    }

    fn walk(&mut self, path: &Path) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::RootDir => self.path = "/".into(),
                Component::ParentDir => _ = self.path.pop(),
                Component::Normal(name) => {
                    self.path.push(name);
                    // Anything else, even what we may not look at, is judged when it is opened.
                    if let Ok(target) = fs::read_link(&self.path) {
                        self.follow(&target)?;
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(())
    }

    fn follow(&mut self, target: &Path) -> io::Result<()> {
        if self.links.len() == MAX_LINKS {
            return Err(Errno::LOOP.into());
        }
        self.links.push(self.path.clone());
        self.path.pop();
        self.walk(target)
    }

    pub fn exists(&self) -> Result<bool, Error> {
        self.path.try_exists().map_err(|source| Error::Read { path: self.path.clone(), source })
    }

    pub fn link_under(&self, folder: &Path) -> Option<&PathBuf> {
        self.links.iter().find(|link| link.starts_with(folder))
    }

    /// Fails if whoever can write to one of these places, or any other box, chose where the path leads.
    pub fn refuse_links_under(&self, writable: &[PathBuf], host: &Host) -> Result<(), Error> {
        if self.links.is_empty() {
            return Ok(());
        }
        match writable.iter().chain(&(host.box_places)(&host.dirs)).find_map(|place| self.link_under(place)) {
            Some(link) => Err(Error::WritableLink { path: self.asked.clone(), link: link.clone() }),
            None => Ok(()),
        }
    }

    pub fn read_text(&self, limit: usize) -> Result<String, Error> {
        String::from_utf8(self.read(limit)?).map_err(|_| Error::NotText(self.asked.clone()))
    }

    /// Reads a regular file of at most `limit` bytes.
    pub fn read(&self, limit: usize) -> Result<Vec<u8>, Error> {
        let path = || self.asked.clone();
        let failed = |source| Error::Read { path: path(), source };
        // Opening a device can act on it, so look first. NONBLOCK is for a FIFO swapped in after.
        if !fs::metadata(&self.path).map_err(failed)?.is_file() {
            return Err(Error::NotAFile(path()));
        }
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let opened = openat2(CWD, &self.path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        let file = File::from(opened.map_err(|errno| failed(errno.into()))?);
        if !file.metadata().map_err(failed)?.is_file() {
            return Err(Error::NotAFile(path()));
        }
        let mut bytes = Vec::new();
        file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
        if bytes.len() > limit {
            return Err(Error::TooLarge { path: path(), limit });
        }
        Ok(bytes)
    }
}

/// Whether a path ends in one of `places`, or follows a link that lies there. A loop counts as yes.
pub fn passes_through(absolute: &Path, places: &[PathBuf]) -> bool {
    let Ok(resolved) = Resolved::new(absolute) else { return true };
    places.iter().any(|place| resolved.path.starts_with(place) || resolved.link_under(place).is_some())
}

/// Fails if the path to a project leaves a box's place through a link that lies there.
pub fn refuse_planted_link(
    absolute: &Path,
    box_places: impl FnOnce() -> Vec<PathBuf>,
) -> lbox_base::Result<()> {
    let resolved = Resolved::new(absolute)?;
    if resolved.links.is_empty() {
        return Ok(());
    }
    let places = box_places();
    let mut left = places.iter().filter(|place| !resolved.path.starts_with(place));
    match left.find_map(|place| resolved.link_under(place)) {
        Some(link) => Err(Error::PlantedFolder { link: link.clone(), target: resolved.path.clone() }.into()),
        None => Ok(()),
    }
}

/// Makes a resolved path and its parents, through no link that was swapped in since.
pub fn create_folder(path: &Path) -> lbox_base::Result<()> {
    let (Some(parent), Some(name), false) = (path.parent(), path.file_name(), path.exists()) else {
        return Ok(());
    };
    create_folder(parent)?;
    openat2(CWD, parent, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        .and_then(|parent| mkdirat(parent, name, Mode::from_raw_mode(0o777)))
        .with_context(|| format!("cannot create {}", path.display()))
}

/// Replaces a leading `~`.
pub(crate) fn expand_home(path: &Path, home: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| path.into(), |rest| home.join(rest))
}

/// The nearest folder, from this one upward, that has a `.git`. Git itself is never run.
pub fn git_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").symlink_metadata().is_ok())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::testing::World;

    #[test]
    fn every_link_on_the_way_is_seen() {
        let world = World::new();
        let file = world.write("real/deep/file", "text");
        symlink("real/deep", world.path("first")).unwrap();
        symlink(world.path("first"), world.path("second")).unwrap();

        let resolved = Resolved::new(&world.path("second/../deep/./file")).unwrap();
        assert_eq!(resolved.path, file);
        assert_eq!(resolved.links, [world.path("second"), world.path("first")]);
        assert!(!Resolved::new(&world.path("second/missing")).unwrap().exists().unwrap());
    }

    #[test]
    fn a_loop_of_links_ends() {
        let world = World::new();
        symlink("loop", world.path("loop")).unwrap();
        assert!(matches!(Resolved::new(&world.path("loop")), Err(Error::Read { .. })));
    }

    #[test]
    fn a_link_swapped_in_after_the_check_is_not_followed() {
        let world = World::new();
        world.write("private/file", "canary");
        let resolved = Resolved::new(&world.write("public/file", "plain")).unwrap();
        assert_eq!(resolved.read_text(100).unwrap(), "plain");

        fs::remove_dir_all(world.path("public")).unwrap();
        symlink("private", world.path("public")).unwrap();
        assert_eq!(fs::read_to_string(&resolved.path).unwrap(), "canary");
        assert!(matches!(resolved.read_text(100), Err(Error::Read { .. })));
    }

    #[test]
    fn only_small_regular_text_files_are_read() {
        let world = World::new();
        let read = |path: PathBuf| Resolved::new(&path).unwrap().read_text(4);
        rustix::fs::mkfifoat(CWD, world.path("fifo"), Mode::RWXU).unwrap();

        assert_eq!(read(world.write("fits", "1234")).unwrap(), "1234");
        assert!(matches!(read(world.write("large", "12345")), Err(Error::TooLarge { .. })));
        assert!(matches!(read(world.write("binary", b"\xff\xfe")), Err(Error::NotText(_))));
        assert!(matches!(read(world.path("fifo")), Err(Error::NotAFile(_))));
    }
}
