//! A step that lbox itself needs, whose image is the host's programs.

use std::os::fd::OwnedFd;
use std::path::Path;

use lbox_base::{Report, Result};
use lbox_recipe::{Run, Tree};
use lbox_supervisor::host_image;

use super::mounts::{Mounts, Sources};
use super::{Ended, Sandbox, own_stage, rootfs};

impl Sandbox {
    /// Like [`Self::run`]. The box sees the host's `/usr` and CAs, read-only, and nothing of the user's.
    pub fn run_host_programs(
        &self,
        run: &Run,
        (changes, work): (&Path, &Path),
        output: OwnedFd,
    ) -> Result<Ended> {
        let stage = own_stage()?;
        let trees = &|_: &Tree| Err(Report::new("this step has no files to mount"));
        let sources = Sources { settings: &self.settings, caches: &self.caches, trees, stage: &stage, work };
        let mounts = Mounts::prepare(&run.mounts, &sources)?;
        let (root, mut read_only) = rootfs::assemble(&[], (changes, work), &self.system(), &mounts, &stage)?;
        host_image::populate_for_engine(&root)?;
        read_only.extend(host_image::mount_for_engine(&root)?);
        self.launch(run, (root, read_only), &mounts, &stage, output)
    }
}
