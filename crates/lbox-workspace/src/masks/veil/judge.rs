//! Whether a box may see what the host has at a path just now.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lbox_base::Result;
use lbox_plan::{FileId, Patterns};
use rustix::fs::{Dir, FileType};
use rustix::io::Errno;

use super::Veil;
use crate::guard::Folder;

#[derive(Debug)]
pub struct Judge {
    workspace: Folder,
    project: PathBuf,
    patterns: Patterns,
    /// By inode.
    files: BTreeMap<u64, FileId>,
}

impl Judge {
    pub fn new(veil: Veil, workspace: OwnedFd) -> Result<Self> {
        Ok(Self {
            workspace: workspace.into(),
            project: veil.project,
            patterns: Patterns::new(&veil.hidden, &[])?,
            files: veil.files.into_iter().map(|id| (id.inode, id)).collect(),
        })
    }

    pub fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        File::from(self.workspace.entry(path)?).metadata()
    }

    /// `None` if it is hidden or not there. Each folder on the way counts, as a hidden one may have moved there.
    pub fn visible(&self, path: &Path) -> io::Result<Option<Metadata>> {
        let (mut at, mut last) = (PathBuf::new(), None);
        for name in path {
            at.push(name);
            let found = match self.metadata(&at) {
                Err(error) if is_gone(&error) => return Ok(None),
                found => found?,
            };
            if self.matches(&at, found.is_dir()) || self.files.get(&found.ino()) == Some(&FileId::of(&found))
            {
                return Ok(None);
            }
            last = Some(found);
        }
        Ok(last)
    }

    /// For listings only. It is [`Self::visible`] that keeps a file from the box.
    pub fn hidden_names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let opened = match self.workspace.child(folder) {
            Err(error) if is_gone(&error) => return Ok(Vec::new()),
            opened => opened?,
        };
        let mut names = Vec::new();
        for entry in Dir::new(opened)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let (path, kind) = (folder.join(name), entry.file_type());
            let is_suspect = kind == FileType::Unknown
                || self.files.contains_key(&entry.ino())
                || self.matches(&path, kind.is_dir());
            if name != "." && name != ".." && is_suspect && self.visible(&path)?.is_none() {
                names.push(name.into());
            }
        }
        Ok(names)
    }

    /// As at the start, no pattern reaches into a git folder.
    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        path.strip_prefix(&self.project).is_ok_and(|inside| {
            inside.parent().is_some_and(|folder| !folder.iter().any(|name| name == ".git"))
                && self.patterns.at(inside, is_folder).is_some()
        })
    }
}

fn is_gone(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}
