//! Notices when a mask no longer holds.
//!
//! The kernel drops a mount whose file is replaced, and one that is added to a running box is not locked.
//! So nothing can be mended, and all that is left is to stop the box.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};
use lbox_plan::Mask;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::find::{Finder, Found, named};

#[derive(Debug)]
pub struct Sentry {
    finder: Finder,
    events: OwnedFd,
    /// By watch, each with the mask that it lies under.
    folders: HashMap<i32, (PathBuf, Option<Mask>)>,
    masked: BTreeMap<PathBuf, Found>,
    /// Paths whose masks hold whatever the host does to them.
    lasting: Vec<PathBuf>,
}

impl Sentry {
    /// Each folder is watched before it is searched, so no match slips in between.
    pub fn post(finder: Finder) -> Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(cannot_watch)?;
        let (folders, masked, lasting) = Default::default();
        let mut sentry = Self { finder, events, folders, masked, lasting };
        let found = sentry.search(Path::new(""), None)?;
        found.iter().for_each(|found| sentry.finder.learn(found));
        sentry.masked = found.into_iter().map(|found| (found.path.clone(), found)).collect();
        Ok(sentry)
    }

    pub fn finder(&self) -> &Finder {
        &self.finder
    }

    /// Parents come before their children.
    pub fn masked(&self) -> impl Iterator<Item = &Found> {
        self.masked.values()
    }

    /// For masks that hold by name, in an overlay.
    pub fn disregard(&mut self, lasting: Vec<PathBuf>) {
        self.lasting = lasting;
    }

    /// Why the box must stop, if it must. Call it when the descriptor is readable.
    pub fn alarm(&mut self) -> Option<String> {
        self.check().unwrap_or_else(|report| Some(report.to_string()))
    }

    fn check(&mut self) -> Result<Option<String>> {
        for (watch, flags, name) in self.read()? {
            let reason = if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                let gone = self.masked.keys().find_map(|path| self.lost(path));
                let found = self.search(Path::new(""), None)?;
                gone.or_else(|| found.iter().find_map(|it| self.unmasked(&it.path, it.mask)))
            } else if flags.contains(ReadFlags::IGNORED) {
                self.folders.remove(&watch);
                None
            } else if let Some((folder, above)) = self.folders.get(&watch).cloned() {
                self.judge(&folder.join(name), flags, above)?
            } else {
                None
            };
            if reason.is_some() {
                return Ok(reason);
            }
        }
        Ok(None)
    }

    fn judge(&mut self, path: &Path, flags: ReadFlags, above: Option<Mask>) -> Result<Option<String>> {
        let is_lasting = |path: &Path| self.lasting.iter().any(|it| it == path);
        let mut affected = self.masked.range(path.to_owned()..).take_while(|(it, _)| it.starts_with(path));
        if let Some((_, found)) = affected.find(|(it, _)| !is_lasting(it)) {
            return Ok(Some(replaced(found)));
        }
        if !flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) || is_lasting(path) {
            return Ok(None);
        }
        let is_folder = flags.contains(ReadFlags::ISDIR);
        let mask = self.finder.patterns.at(path, is_folder).max(self.finder.earlier_mask(path));
        if let Some(mask) = mask.filter(|mask| Some(*mask) > above) {
            return Ok(self.unmasked(path, mask));
        }
        let found = if is_folder && !path.ends_with(".git") { self.search(path, above)? } else { Vec::new() };
        Ok(found.iter().find_map(|it| self.unmasked(&it.path, it.mask)))
    }

    fn lost(&self, path: &Path) -> Option<String> {
        let found = self.masked.get(path).filter(|_| !self.lasting.iter().any(|it| it == path))?;
        (lbox_plan::FileId::at(&self.finder.place(path)) != Some(found.file.id)).then(|| replaced(found))
    }

    fn unmasked(&self, path: &Path, mask: Mask) -> Option<String> {
        let is_masked = self.masked.contains_key(path) || self.lasting.iter().any(|it| it == path);
        (!is_masked).then(|| format!("{} is new, and should be {}", path.display(), mask.name()))
    }

    fn search(&mut self, top: &Path, above: Option<Mask>) -> Result<Vec<Found>> {
        let changes = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        self.finder.below(top, above, &mut |path, folder, above| {
            let watch = inotify::add_watch(&self.events, named(folder), changes).map_err(cannot_watch)?;
            self.folders.insert(watch, (path.into(), above));
            Ok(())
        })
    }

    /// One batch, so that a busy box cannot keep its supervisor here.
    fn read(&self) -> Result<Vec<(i32, ReadFlags, PathBuf)>> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let (mut reader, mut events) = (inotify::Reader::new(&self.events, &mut buffer), Vec::new());
        while events.is_empty() || !reader.is_buffer_empty() {
            let event = match reader.next() {
                Err(Errno::AGAIN | Errno::INTR) => break,
                read => read.context("cannot watch the hidden and read-only paths")?,
            };
            let name = OsStr::from_bytes(event.file_name().map_or(&[], |name| name.to_bytes()));
            events.push((event.wd(), event.events(), name.into()));
        }
        Ok(events)
    }
}

impl AsFd for Sentry {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}

fn replaced(found: &Found) -> String {
    format!("the {} path {} was replaced, moved or removed", found.mask.name(), found.path.display())
}

fn cannot_watch(errno: Errno) -> Report {
    Report::new(format!("cannot watch the project for new hidden and read-only paths: {errno}"))
        .or_hint("raise fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl")
}
