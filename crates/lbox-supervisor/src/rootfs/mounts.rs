//! The mounts that a Plan asks for, in any of a box's containers.

use std::collections::VecDeque;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};
use lbox_plan::{MountSource, TextFile};
use lbox_runtime::fs::{Kind, Mount, Root, Stage};
use lbox_runtime::ids::{Account, BOX_IDS, RemoteIds};

use super::in_home;
use super::pin::Pins;
use super::sockets::Sockets;
use super::volumes::Volumes;

/// Where the mounts of a box come from.
#[derive(Debug)]
pub(super) struct Sources<'a> {
    /// One for each bind of the Plan, in its order.
    pub binds: VecDeque<Mount>,
    pub sockets: Sockets,
    pub volumes: Volumes<'a>,
    pub ids: RemoteIds,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Mounter<'a> {
    /// With its remote user.
    DevContainer(&'a Account),
    Sibling(&'a str),
}

/// One container's, not yet attached. Parents come before their children.
#[derive(Debug)]
pub(super) struct Mounts(Vec<Opened>);

#[derive(Debug)]
struct Opened {
    target: String,
    mount: Mount,
    read_only: bool,
}

impl Sources<'_> {
    /// Volumes are seeded from the image, so call it before any mount hides a part of `root`.
    pub fn open(
        &mut self,
        wanted: &[lbox_plan::Mount],
        (root, stage): (&Root, &Stage),
        mounter: Mounter<'_>,
    ) -> Result<Mounts> {
        let mut mounts = Vec::new();
        for wanted in wanted {
            let (target, sibling) = match mounter {
                Mounter::DevContainer(account) => (in_home(&wanted.target, account), None),
                Mounter::Sibling(name) => (wanted.target.clone(), Some(name)),
            };
            let mount = match &wanted.source {
                MountSource::Bind(_) => {
                    self.binds.pop_front().ok_or_else(|| Report::new("a mount's source was not opened"))?
                }
                MountSource::Socket(service) => self.sockets.one(*service)?,
                MountSource::Tmpfs { size, mode, exec } => {
                    Mount::tmpfs(self.ids.in_outer(0, 0), mode.unwrap_or(0o1777), *size, *exec)?
                }
                MountSource::Text(file) => {
                    let path = stage.dir("texts")?.join(mounts.len().to_string());
                    text_file(&path, file, self.ids).with_context(|| format!("cannot write {target}"))?
                }
                MountSource::Volume(volume) => self.volumes.open(volume, sibling, (root, &target))?,
            };
            mounts.push(Opened { target, mount, read_only: wanted.read_only });
        }
        mounts.sort_by_key(|opened| opened.target.matches('/').count());
        Ok(Mounts(mounts))
    }
}

/// `path` is on the stage, so the text never reaches a disk.
fn text_file(path: &Path, wanted: &TextFile, ids: RemoteIds) -> io::Result<Mount> {
    if wanted.uid.max(wanted.gid) >= BOX_IDS {
        return Err(io::Error::other(format!("its uid and gid must be below {BOX_IDS}")));
    }
    fs::write(path, &wanted.text)?;
    let (file, (uid, gid)) = (File::open(path)?, ids.in_outer(wanted.uid, wanted.gid));
    fchown(&file, Some(uid), Some(gid))?;
    file.set_permissions(Permissions::from_mode(wanted.mode))?;
    Mount::bind_open(file)
}

impl Mounts {
    pub fn add(&mut self, target: String, mount: Mount, read_only: bool) {
        self.0.push(Opened { target, mount, read_only });
        self.0.sort_by_key(|opened| opened.target.matches('/').count());
    }

    /// Makes the `folders` that commands start in, too. Gives the mounts that must arrive read-only.
    pub fn attach<'a>(
        self,
        root: &Root,
        folders: impl IntoIterator<Item = &'a String>,
        read_only_root: bool,
    ) -> Result<Vec<PathBuf>> {
        let (mut pins, mut locked) = (Pins::default(), Vec::new());
        for Opened { target, mount, read_only } in self.0 {
            if read_only {
                pins.pin_parents(root, &target)?;
                locked.push(root.mount(&target, &mount.read_only()?)?);
            } else {
                root.mount(&target, &mount)?;
                pins.note_writable(&target);
            }
        }
        // Docker makes these too. Where that fails, the first command to need them says so.
        for folder in folders {
            let _ = root.ensure(folder.as_ref(), Kind::Directory);
        }
        if read_only_root {
            root.make_read_only()?;
            locked.push("/".into());
        }
        Ok(locked)
    }
}
