//! Notices when a mask no longer holds.
//!
//! The kernel drops a mount whose file is replaced, and one that is added to a running box is not locked.
//! So nothing can be mended, and all that is left is to stop the box.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use lbox_base::{Context, Report, Result};
use lbox_plan::Mask;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::find::{Finder, Found, named};

/// A file that gets a hidden name sooner than this is taken for an editor's way of saving.
const JUST_MADE: Duration = Duration::from_secs(5);
/// Only the events of other processes come between the two halves of a rename.
const MAX_DEPARTURES: usize = 1024;

#[derive(Debug)]
pub struct Sentry {
    finder: Finder,
    events: OwnedFd,
    /// By watch, each with the mask that it lies under.
    folders: HashMap<i32, (PathBuf, Option<Mask>)>,
    masked: BTreeMap<PathBuf, Found>,
    /// Paths whose masks hold whatever the host does to them.
    lasting: Vec<PathBuf>,
    /// Since when new matches are hidden as they come.
    veiled: Option<SystemTime>,
    /// The old names in the last renames, each with what pairs it with the new one.
    departures: VecDeque<(u32, PathBuf)>,
}

impl Sentry {
    /// Each folder is watched before it is searched, so no match slips in between.
    pub fn post(finder: Finder) -> Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(cannot_watch)?;
        let (folders, masked, lasting, veiled, departures) = Default::default();
        let mut sentry = Self { finder, events, folders, masked, lasting, veiled, departures };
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

    /// For an overlay with a [`Veil`](super::Veil), or with nothing to hide.
    pub fn rely_on_veil(&mut self) {
        self.veiled = Some(SystemTime::now());
    }

    /// Why the box must stop, if it must. Call it when the descriptor is readable.
    pub fn alarm(&mut self) -> Option<String> {
        self.check().unwrap_or_else(|report| Some(report.to_string()))
    }

    fn check(&mut self) -> Result<Option<String>> {
        for (watch, flags, cookie, name) in self.read()? {
            let reason = if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                let gone = self.masked.keys().find_map(|path| self.lost(path));
                let found = self.search(Path::new(""), None)?;
                gone.or_else(|| found.iter().find_map(|it| self.unmasked(&it.path, it.mask)))
            } else if flags.contains(ReadFlags::IGNORED) {
                self.folders.remove(&watch);
                None
            } else if let Some((folder, above)) = self.folders.get(&watch).cloned() {
                let path = folder.join(name);
                if self.veiled.is_some() {
                    self.judge_veiled(&path, (flags, cookie), above)?
                } else {
                    self.judge(&path, flags, above)?
                }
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

    /// A veil judges each name once, so the box keeps what it has seen under a name that was not hidden.
    fn judge_veiled(
        &mut self,
        path: &Path,
        (flags, cookie): (ReadFlags, u32),
        above: Option<Mask>,
    ) -> Result<Option<String>> {
        if flags.contains(ReadFlags::MOVED_FROM) {
            self.departures.truncate(MAX_DEPARTURES);
            self.departures.push_front((cookie, path.into()));
        }
        if !flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
            return Ok(None);
        }
        let (is_folder, mut hidden) = (flags.contains(ReadFlags::ISDIR), Vec::new());
        if self.finder.patterns.at(path, is_folder) == Some(Mask::Hidden) {
            hidden.push((path.to_owned(), is_folder));
        } else if is_folder && !path.ends_with(".git") {
            let found = self.search(path, above)?.into_iter().filter(|it| it.mask == Mask::Hidden);
            hidden.extend(found.map(|it| (it.path, it.file.is_folder)));
        }
        let departure =
            self.departures.iter().find(|(it, _)| flags.contains(ReadFlags::MOVED_TO) && *it == cookie);
        Ok(hidden.into_iter().find_map(|(now, is_folder)| {
            let before: PathBuf = departure?.1.iter().chain(now.strip_prefix(path).ok()?).collect();
            let was_hidden = self.finder.patterns.within(&before, is_folder) == Some(Mask::Hidden)
                || self.finder.earlier_mask(&now) == Some(Mask::Hidden);
            let file = self.finder.place(&now).symlink_metadata().ok()?;
            let made = file.created().or_else(|_| file.modified()).ok()?;
            let is_just_made = Some(made) > self.veiled && made.elapsed().unwrap_or_default() < JUST_MADE;
            let (before, now) = (before.display(), now.display());
            (!was_hidden && !is_just_made)
                .then(|| format!("{now} should be hidden, but the box knows it as {before}"))
        }))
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
    fn read(&self) -> Result<Vec<(i32, ReadFlags, u32, PathBuf)>> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let (mut reader, mut events) = (inotify::Reader::new(&self.events, &mut buffer), Vec::new());
        while events.is_empty() || !reader.is_buffer_empty() {
            let event = match reader.next() {
                Err(Errno::AGAIN | Errno::INTR) => break,
                read => read.context("cannot watch the hidden and read-only paths")?,
            };
            let name = OsStr::from_bytes(event.file_name().map_or(&[], |name| name.to_bytes()));
            events.push((event.wd(), event.events(), event.cookie(), name.into()));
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
