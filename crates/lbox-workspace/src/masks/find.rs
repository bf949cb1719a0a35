//! Walks a project for the paths that its patterns mask.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};
use lbox_plan::{FileId, Mask, MaskedFile, MaskedFiles, Patterns};
use rustix::fs::{Dir, FileType, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

/// Each takes a mount, in every container.
const MAX_MASKS: usize = 2000;

#[derive(Debug, Clone)]
pub struct Found {
    /// Relative to the project.
    pub path: PathBuf,
    pub mask: Mask,
    pub file: MaskedFile,
}

impl Found {
    /// Whether it is masked for a name that it no longer has.
    pub fn was_moved(&self) -> bool {
        self.path.to_string_lossy() != self.file.name
    }
}

#[derive(Debug)]
pub struct Finder {
    root: OwnedFd,
    pub(super) patterns: Patterns,
    /// What was masked before, by inode.
    known: BTreeMap<u64, (Mask, MaskedFile)>,
    /// Git's folders are large and hold no match, so they are searched only for a file that has gone.
    searches_git: bool,
}

impl Finder {
    pub fn new(root: OwnedFd, patterns: Patterns, before: &MaskedFiles) -> Self {
        let still_masked = |file: &MaskedFile| {
            Some((file.id.inode, (patterns.within(file.name.as_ref(), file.is_folder)?, file.clone())))
        };
        let known = before.files.iter().filter_map(still_masked).collect();
        let mut finder = Self { root, patterns, known, searches_git: false };
        let has_gone = |file: &MaskedFile| FileId::at(&finder.place(file.name.as_ref())) != Some(file.id);
        finder.searches_git = finder.known.values().any(|(_, file)| has_gone(file));
        finder
    }

    /// Parents come before their children.
    pub fn all(&self) -> Result<Vec<Found>> {
        self.below(Path::new(""), None, &mut |_, _, _| Ok(()))
    }

    /// `enter` sees each folder before it is listed, with the mask that it lies under.
    pub(super) fn below(
        &self,
        top: &Path,
        above: Option<Mask>,
        enter: &mut impl FnMut(&Path, BorrowedFd<'_>, Option<Mask>) -> Result<()>,
    ) -> Result<Vec<Found>> {
        let (mut found, mut folders) = (Vec::new(), vec![(top.to_owned(), above)]);
        while let Some((folder, above)) = folders.pop() {
            let step = || format!("cannot look for hidden and read-only paths in ./{}", folder.display());
            let opened = match self.open(&folder, OFlags::RDONLY | OFlags::DIRECTORY) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => continue,
                // It may hold a match, which a box could open by name.
                Err(Errno::ACCESS) if folder != Path::new("") => {
                    found.extend(self.found(&folder, Mask::Hidden));
                    continue;
                }
                opened => opened.with_context(step)?,
            };
            let is_in_git = folder.iter().any(|name| name == ".git");
            if !is_in_git {
                enter(&folder, opened.as_fd(), above)?;
            }
            for entry in Dir::new(opened).with_context(step)? {
                let entry = entry.with_context(step)?;
                let name = OsStr::from_bytes(entry.file_name().to_bytes());
                if name == "." || name == ".." {
                    continue;
                }
                let path = folder.join(name);
                let is_folder = match entry.file_type() {
                    FileType::Unknown => self.place(&path).symlink_metadata().is_ok_and(|it| it.is_dir()),
                    kind => kind.is_dir(),
                };
                let by_name = self.patterns.at(&path, is_folder).filter(|_| !is_in_git);
                let own = [self.moved(&path, entry.ino()), by_name.and_then(|mask| self.found(&path, mask))];
                let own =
                    own.into_iter().flatten().max_by_key(|it| it.mask).filter(|it| Some(it.mask) > above);
                let mask = own.as_ref().map(|it| it.mask).or(above);
                found.extend(own);
                if is_folder && mask != Some(Mask::Hidden) && (name != ".git" || self.searches_git) {
                    folders.push((path, mask));
                }
            }
            if found.len() > MAX_MASKS {
                let report = Report::new(format!("more than {MAX_MASKS} paths are hidden or read-only"));
                return Err(report.or_hint("name whole folders instead of their files"));
            }
        }
        found.sort_by(|one, other| (&one.path, one.mask).cmp(&(&other.path, other.mask)));
        Ok(found)
    }

    /// The paths that these lists spell out in full, and that are not there, though their folders are.
    pub fn absent_names(&self, hidden: &[String]) -> Vec<PathBuf> {
        let plain =
            hidden.iter().flat_map(|list| list.lines()).filter(|rule| !rule.contains(['*', '?', '[']));
        let is_absent = |path: &&Path| {
            let folder = path.parent().map(|it| self.open(it, OFlags::PATH | OFlags::DIRECTORY));
            matches!(folder, Some(Ok(_)))
                && self.place(path).symlink_metadata().is_err()
                && self.patterns.at(path, true) == Some(Mask::Hidden)
        };
        plain.map(|rule| Path::new(rule.trim_matches('/'))).filter(is_absent).map(Into::into).collect()
    }

    /// Makes a file known under any name that it gets later.
    pub(super) fn learn(&mut self, found: &Found) {
        self.known.insert(found.file.id.inode, (found.mask, found.file.clone()));
    }

    /// The mask that this file had under another name.
    pub(super) fn earlier_mask(&self, path: &Path) -> Option<Mask> {
        Some(self.moved(path, FileId::at(&self.place(path))?.inode)?.mask)
    }

    fn found(&self, path: &Path, mask: Mask) -> Option<Found> {
        let metadata = self.place(path).symlink_metadata().ok()?;
        let name = path.to_string_lossy().into();
        let file = MaskedFile { name, is_folder: metadata.is_dir(), id: FileId::of(&metadata) };
        Some(Found { path: path.into(), mask, file })
    }

    fn moved(&self, path: &Path, inode: u64) -> Option<Found> {
        let (mask, file) = self.known.get(&inode)?;
        let is_same = FileId::at(&self.place(path)) == Some(file.id);
        is_same.then(|| Found { path: path.into(), mask: *mask, file: file.clone() })
    }

    /// Follows no link.
    fn open(&self, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
        let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH;
        openat2(&self.root, Path::new(".").join(path), flags | OFlags::CLOEXEC, Mode::empty(), resolve)
    }

    /// For a look at metadata only, since a link on the way is followed.
    pub(super) fn place(&self, path: &Path) -> PathBuf {
        named(self.root.as_fd()).join(path)
    }

    /// For a project's folder on the host.
    pub fn open_root(folder: &Path) -> io::Result<OwnedFd> {
        Ok(rustix::fs::open(folder, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
    }
}

/// A path for calls that take no descriptor.
pub(super) fn named(file: BorrowedFd<'_>) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
