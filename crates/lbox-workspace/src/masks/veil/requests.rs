//! The veil's answers to the overlay, which asks the upper layer, then the workspace, then the lower one.
//!
//! | The host has | Above | Below |
//! |---|---|---|
//! | A visible file | Nothing | Is not asked |
//! | A visible folder | A folder, so that it is asked about each name in there | A folder |
//! | Something hidden, or nothing | A whiteout | Is not asked |
//!
//! The host may act between the questions. That is why nothing is a whiteout too, and why there is a lower
//! layer: it fails the lookup of a file that has just become a folder, which would have no veil.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fuser::{
    Errno, FileAttr, FileHandle, FileType, Filesystem, Generation, INodeNo, InitFlags, KernelConfig,
    OpenFlags, ReplyAttr, ReplyDirectory, ReplyEntry, ReplyOpen, Request,
};

use super::judge::Judge;
use super::{ABOVE, BELOW};

const WHITEOUT: INodeNo = INodeNo(2);
/// From here on, each folder has an even number for above and the next for below.
const FIRST_FOLDER: u64 = 4;
const FOREVER: Duration = Duration::from_secs(u32::MAX as u64);

#[derive(Debug)]
pub struct Layers(Mutex<State>);

#[derive(Debug)]
struct State {
    judge: Judge,
    /// With what was last seen of each. One stays a folder for good: an overlay cannot get over a layer
    /// that changes its mind.
    folders: Vec<(PathBuf, FileAttr)>,
    indexes: HashMap<PathBuf, usize>,
}

impl Layers {
    pub fn new(judge: Judge) -> io::Result<Self> {
        let top = FileAttr::try_from(&judge.metadata("".as_ref())?)?;
        Ok(Self(Mutex::new(State { judge, folders: vec![(PathBuf::new(), top)], indexes: HashMap::new() })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// The folder's index, and whether this is its lower node.
    fn folder(&self, node: INodeNo) -> io::Result<(usize, bool)> {
        let index = node.0.checked_sub(FIRST_FOLDER).and_then(|number| usize::try_from(number / 2).ok());
        let index = index.filter(|index| *index < self.folders.len()).ok_or(rustix::io::Errno::STALE)?;
        Ok((index, node.0 % 2 == 1))
    }

    fn describe(&self, index: usize, is_below: bool) -> FileAttr {
        let ino = INodeNo(FIRST_FOLDER + 2 * index as u64 + u64::from(is_below));
        FileAttr { ino, nlink: 1, ..self.folders[index].1 }
    }

    fn whiteout(&self) -> FileAttr {
        FileAttr { ino: WHITEOUT, kind: FileType::CharDevice, rdev: 0, size: 0, ..self.describe(0, false) }
    }

    fn look_up(&mut self, parent: INodeNo, name: &OsStr) -> io::Result<FileAttr> {
        if parent == INodeNo::ROOT && (name == ABOVE || name == BELOW) {
            return Ok(self.describe(0, name == BELOW));
        }
        let (index, is_below) = self.folder(parent)?;
        let path = self.folders[index].0.join(name);
        if let Some(index) = self.indexes.get(&path) {
            return Ok(self.describe(*index, is_below));
        } else if is_below {
            // This makes the kernel start the lookup again.
            return Err(rustix::io::Errno::STALE.into());
        }
        match self.judge.visible(&path)? {
            None => Ok(self.whiteout()),
            Some(found) if found.is_dir() => {
                self.folders.push((path.clone(), FileAttr::try_from(&found)?));
                self.indexes.insert(path, self.folders.len() - 1);
                Ok(self.describe(self.folders.len() - 1, false))
            }
            Some(_) => Err(rustix::io::Errno::NOENT.into()),
        }
    }

    /// With how long they hold. The box sees the upper layer's, whose time also dates a kept listing.
    fn attributes(&mut self, node: INodeNo) -> io::Result<(FileAttr, Duration)> {
        match node {
            INodeNo::ROOT => return Ok((FileAttr { ino: node, ..self.describe(0, false) }, FOREVER)),
            WHITEOUT => return Ok((self.whiteout(), FOREVER)),
            _ => {}
        }
        let (index, is_below) = self.folder(node)?;
        let (path, last) = &mut self.folders[index];
        if let Some(now) = self.judge.metadata(path).ok().filter(|now| now.is_dir()) {
            *last = FileAttr::try_from(&now)?;
        }
        Ok((self.describe(index, is_below), if is_below { FOREVER } else { Duration::ZERO }))
    }

    fn list(&self, node: INodeNo) -> io::Result<Vec<OsString>> {
        match self.folder(node)? {
            (index, false) => self.judge.hidden_names(&self.folders[index].0),
            (_, true) => Ok(Vec::new()),
        }
    }
}

impl Filesystem for Layers {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let wanted = config.add_capabilities(InitFlags::FUSE_AUTO_INVAL_DATA);
        wanted.map_err(|_| io::Error::other("the kernel's FUSE is too old"))
    }

    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        match self.state().look_up(parent, name) {
            Ok(found) => {
                let lifetime = if found.ino == WHITEOUT { Duration::ZERO } else { FOREVER };
                reply.entry_with_ttls(&Duration::ZERO, &lifetime, &found, Generation(0));
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn getattr(&self, _: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        match self.state().attributes(node) {
            Ok((found, lifetime)) => reply.attr(&lifetime, &found),
            Err(error) => reply.error(error.into()),
        }
    }

    /// The kernel then asks no more, and keeps each listing until its folder's time changes.
    fn opendir(&self, _: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        reply.error(Errno::ENOSYS);
    }

    fn readdir(&self, _: &Request, node: INodeNo, _: FileHandle, offset: u64, mut reply: ReplyDirectory) {
        let names = match self.state().list(node) {
            Ok(names) => names,
            Err(error) => return reply.error(error.into()),
        };
        // The kernel keeps no listing that is empty.
        let whiteouts = names.iter().map(|name| (name.as_os_str(), WHITEOUT, FileType::CharDevice));
        let entries = [(".".as_ref(), node, FileType::Directory)].into_iter().chain(whiteouts);
        for (next, (name, node, kind)) in (1..).zip(entries).filter(|(next, _)| *next > offset) {
            let is_full = reply.add(node, next, kind, name);
            if is_full {
                break;
            }
        }
        reply.ok();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::Veil;
    use super::*;

    #[test]
    fn nothing_that_the_host_makes_between_two_questions_gets_through() {
        let host = tempfile::tempdir().unwrap();
        let veil = Veil { hidden: vec!["*.pem".into()], project: PathBuf::new(), files: Vec::new() };
        let judge = Judge::new(veil, fs::File::open(host.path()).unwrap().into()).unwrap();
        let layers = Layers::new(judge).unwrap();
        let ask = |parent, name: &str| layers.state().look_up(parent, name.as_ref()).map(|it| it.ino);
        let [above, below] = [ABOVE, BELOW].map(|name| ask(INodeNo::ROOT, name).unwrap());
        let path = host.path().join("x");

        assert_eq!(ask(above, "x").unwrap(), WHITEOUT);
        fs::write(&path, "").unwrap();
        assert_eq!(ask(above, "x").unwrap_err().kind(), io::ErrorKind::NotFound);
        fs::remove_file(&path).unwrap();
        fs::create_dir(&path).unwrap();
        fs::write(path.join("a.pem"), "").unwrap();
        assert_eq!(ask(below, "x").unwrap_err().kind(), io::ErrorKind::StaleNetworkFileHandle);

        let folder = ask(above, "x").unwrap();
        assert!(ask(below, "x").is_ok());
        assert_eq!(ask(folder, "a.pem").unwrap(), WHITEOUT);
    }
}
