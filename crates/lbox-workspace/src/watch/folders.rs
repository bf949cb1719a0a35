//! Walking the workspace's folders, with a bounded number of inotify watches on them.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lbox_runtime::fs::fd_path;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{Access, access};

use super::git;
use super::tree::Tree;

const MAX_WATCHES: usize = 16_384;
const MAX_FOLDERS: usize = 100_000;
const MAX_PATH_BYTES: usize = 512;
/// With more to look at than this, one walk of everything is as quick.
const MAX_EVENTS: usize = 8192;
const DEPENDENCIES: [&str; 5] = ["node_modules", "site-packages", "vendor", ".venv", "target"];

const NO_WATCHES: &str = "there are too few inotify watches for its folders, so some changes are found late";
const TOO_LARGE: &str = "it has too many folders, or too deep ones, so some are left out";
const UNLISTED: &str = "a folder can be entered but not listed, so it is left out";

/// Whether this lies among other people's packages, where nobody opens a shell or an editor.
pub fn is_dependency(path: &Path) -> bool {
    path.iter().any(|name| DEPENDENCIES.iter().any(|it| name == *it))
}

#[derive(Default)]
pub struct Folders {
    inotify: Option<OwnedFd>,
    watched: HashMap<i32, PathBuf>,
    room: usize,
    /// Why not every change is heard of.
    pub gaps: BTreeSet<&'static str>,
}

impl Folders {
    /// Leaves most of the user's watches to their editor and their other boxes.
    pub fn start_watching(&mut self) {
        let allowed = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").unwrap_or_default();
        self.room = allowed.trim().parse().map_or(MAX_WATCHES, |all: usize| MAX_WATCHES.min(all / 8));
        self.inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
    }

    pub fn events(&self) -> Option<BorrowedFd<'_>> {
        self.inotify.as_ref().map(AsFd::as_fd)
    }

    /// Shows `visit` all that is at or below `top`. Shallow folders get watches first, dependencies last.
    pub fn walk(&mut self, tree: &Tree, top: PathBuf, mut visit: impl FnMut(&Path)) {
        visit(&top);
        let (mut own, mut dependencies, mut count) = (VecDeque::from([top]), VecDeque::new(), 0);
        while let Some(path) = own.pop_front().or_else(|| dependencies.pop_front()) {
            for entry in self.enter(tree, &path).into_iter().flatten().flatten() {
                let path = path.join(entry.file_name());
                visit(&path);
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    continue;
                }
                count += 1;
                if count > MAX_FOLDERS || path.as_os_str().len() > MAX_PATH_BYTES {
                    self.gaps.insert(TOO_LARGE);
                } else if is_dependency(&path) {
                    dependencies.push_back(path);
                } else {
                    own.push_back(path);
                }
            }
        }
    }

    /// The watch comes before the listing, so that nothing falls between them.
    fn enter(&mut self, tree: &Tree, path: &Path) -> Option<fs::ReadDir> {
        let folder = tree.entry(path).ok().filter(|it| it.metadata().is_ok_and(|it| it.is_dir()))?;
        if git::is_data(tree, path) {
            return None;
        }
        if path.as_os_str().len() > MAX_PATH_BYTES {
            self.gaps.insert(TOO_LARGE);
            return None;
        }
        let is_watched = self.watch(&folder, path).is_some();
        let listing = fs::read_dir(fd_path(&folder));
        let is_closed = listing.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        if is_closed && access(fd_path(&folder), Access::EXEC_OK).is_ok() {
            self.gaps.insert(UNLISTED);
        } else if listing.is_ok() && !is_watched && self.room > 0 {
            self.gaps.insert(NO_WATCHES);
        }
        listing.ok()
    }

    fn watch(&mut self, folder: &File, path: &Path) -> Option<()> {
        let inotify = self.inotify.as_ref()?;
        let changes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        // A folder that has moved keeps its number, and gets its new path here.
        let number = inotify::add_watch(inotify, fd_path(folder), changes | names).ok()?;
        if self.watched.len() >= self.room && !self.watched.contains_key(&number) {
            let _ = inotify::remove_watch(inotify, number);
            return None;
        }
        self.watched.insert(number, path.into());
        Some(())
    }

    /// The paths at which something has happened. If events were lost, that is the top.
    pub fn touched(&mut self) -> BTreeSet<PathBuf> {
        let mut paths = BTreeSet::new();
        let Some(inotify) = &self.inotify else { return paths };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        let mut count = 0;
        while let Ok(event) = reader.next() {
            count += 1;
            if event.events().contains(ReadFlags::IGNORED) {
                self.watched.remove(&event.wd());
            } else if let Some((folder, name)) = self.watched.get(&event.wd()).zip(event.file_name()) {
                paths.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
            }
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) || count > MAX_EVENTS {
                return [PathBuf::new()].into();
            }
        }
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beyond_the_limit_folders_are_still_walked_and_dependencies_go_unwatched_first() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        let places = ["node_modules/a", "src/deep"];
        places.iter().for_each(|place| fs::create_dir_all(top.join(place)).unwrap());
        let (mut folders, mut seen) = (Folders::default(), 0);
        folders.start_watching();
        folders.room = 3;
        folders.walk(&Tree::open(&top).unwrap(), PathBuf::new(), |_| seen += 1);
        assert_eq!((seen, &folders.gaps), (5, &[NO_WATCHES].into()));

        places.iter().for_each(|place| fs::write(top.join(place).join("file"), "").unwrap());
        assert_eq!(folders.touched(), ["src/deep/file".into()].into());
    }
}
