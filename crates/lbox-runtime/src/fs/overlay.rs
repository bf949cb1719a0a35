//! Kernel overlayfs.

use std::env::set_current_dir;
use std::ffi::CString;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};
use rustix::fs::{Mode, OFlags, open};
use rustix::mount::{MountFlags, mount};

use super::{Root, Stage};

/// The kernel's limit, less the one that lbox may add.
const MAX_LAYERS: usize = 499;

#[derive(Debug)]
pub struct Overlay<'a> {
    /// Lowest first.
    pub layers: &'a [PathBuf],
    /// Without one, the filesystem itself is read-only, whatever is done to its mounts.
    pub upper: Option<Upper<'a>>,
}

#[derive(Debug)]
pub struct Upper<'a> {
    pub changes: &'a Path,
    pub work: &'a Path,
}

impl Overlay<'_> {
    /// Mounts it on the stage, under `name`.
    pub fn mount(&self, stage: &Stage, name: &str) -> Result<Root> {
        self.mount_with(stage, name, "")
    }

    /// Like [`Self::mount`], but nothing is ever synced, and the work folder serves only once.
    pub fn mount_volatile(&self, stage: &Stage, name: &str) -> Result<Root> {
        self.mount_with(stage, name, ",volatile")
    }

    fn mount_with(&self, stage: &Stage, name: &str, upper_options: &str) -> Result<Root> {
        if self.layers.len() > MAX_LAYERS {
            let message =
                format!("the image has {} layers; the kernel can stack {MAX_LAYERS}", self.layers.len());
            return Err(Report::new(message).or_hint("squash the image"));
        }
        // Folders are named by descriptor number. That keeps deep images within the one page that
        // options may fill, makes commas and colons harmless, and shows the box no host path.
        let mut held = Vec::new();
        let mut number = |path: &Path| {
            let fd = open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
            let fd = fd.with_context(|| format!("cannot open {}", path.display()))?;
            let number = fd.as_raw_fd().to_string();
            held.push(fd);
            Ok(number)
        };
        // The kernel wants two folders at least.
        let missing = 2usize.saturating_sub(self.layers.len() + usize::from(self.upper.is_some()));
        let empty = [stage.dir("empty")?, stage.dir("empty too")?];
        let lower = self.layers.iter().rev().chain(&empty[..missing]).map(|layer| number(layer));
        let mut options = format!("userxattr,lowerdir={}", lower.collect::<Result<Vec<_>>>()?.join(":"));
        if let Some(Upper { changes, work }) = self.upper {
            options += &format!(",upperdir={},workdir={}{upper_options}", number(changes)?, number(work)?);
        }
        let options = CString::new(options).context("cannot write overlay options")?;

        let target = stage.dir(name)?;
        set_current_dir("/proc/self/fd").context("cannot enter /proc/self/fd")?;
        let mounted = mount("overlay", &target, "overlay", MountFlags::empty(), options.as_c_str());
        set_current_dir("/").context("cannot enter /")?;
        mounted.context("cannot mount an overlay filesystem").map_err(|report| {
            report.or_hint(
                "lbox needs overlayfs (`sudo modprobe overlay`), and its data on a local filesystem such as \
                 ext4, XFS or Btrfs; set XDG_DATA_HOME to move it",
            )
        })?;
        self.upper.iter().try_for_each(|upper| refuse_read_only(&target, upper.work))?;
        Root::open(&target)
    }
}

/// If the kernel cannot make its folder in `work`, as on a full disk, it mounts read-only and says nothing.
fn refuse_read_only(mounted: &Path, work: &Path) -> Result<()> {
    let flags = rustix::fs::statvfs(mounted).context("cannot look at an overlay filesystem")?.f_flag;
    if !flags.contains(rustix::fs::StatVfsMountFlags::RDONLY) {
        return Ok(());
    }
    let step = format!("the kernel cannot write in {}", work.display());
    std::fs::create_dir_all(work.join("work")).context(&step)?;
    Err(Report::new(step).or_hint("see that the disk has room, and run the command again"))
}
