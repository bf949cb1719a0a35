//! Confirms from the inside that the restrictions took effect, before anything of the image runs.

use std::fs;
use std::path::Path;

use lbox_base::{Context, Report, Result};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::{getgroups, getpid};

use super::{BINARY, Setup};

pub(super) fn restrictions(setup: &Setup) -> Result<()> {
    let status = fs::read_to_string("/proc/self/status").context("cannot read the init's status")?;
    let filters =
        status.lines().find_map(|line| line.strip_prefix("Seccomp_filters:")?.trim().parse::<u32>().ok());
    // The launcher's two, and the container's own.
    require(filters >= Some(3), "the seccomp filters are not in place")?;
    require(getpid().is_init(), "the box has no process namespace of its own")?;
    require(
        setup.host_groups || getgroups().is_ok_and(|groups| groups.is_empty()),
        "the box has inherited groups",
    )?;

    for path in setup.read_only.iter().map(AsRef::as_ref).chain([Path::new(BINARY)]) {
        let is_read_only = statvfs(path).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY));
        require(is_read_only, &format!("{} is not mounted read-only", path.display()))?;
    }
    Ok(())
}

fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Report::new(otherwise).during("refusing to start").or_hint("run `lbox doctor`"))
    }
}
