//! Mounting the filter, and the process in U0 that serves it.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::process::Command;

use lbox_base::{Channel, Context, Report, Result};
use rustix::mount::MountFlags;

/// Fails on a machine that does not give the user FUSE.
pub fn open_device() -> std::io::Result<OwnedFd> {
    File::options().read(true).write(true).open("/dev/fuse").map(Into::into)
}

/// Shows `real`, the host's git folder, and `private`, the box's, as one folder at `target`.
///
/// Call it in U0, and open `device` there too. `role` must run [`run`]. That process keeps the only
/// copy of the device, so once it has ended every use of the mount fails at once.
pub fn mount(
    mut role: Command,
    target: &Path,
    device: OwnedFd,
    real: OwnedFd,
    private: OwnedFd,
) -> Result<()> {
    let options = format!(
        "fd={},rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions\0",
        device.as_raw_fd()
    );
    let options = std::ffi::CStr::from_bytes_until_nul(options.as_bytes()).ok();
    let (channel, theirs) = Channel::pair().context("cannot make a socket pair")?;
    role.stdin(OwnedFd::from(theirs)).spawn().context("cannot start the git guard")?;
    drop(role);
    rustix::mount::mount("lbox", target, "fuse.lbox-guard", MountFlags::NOSUID | MountFlags::NODEV, options)
        .context("cannot mount the git guard")?;
    channel
        .send_with(&(), &[device.as_fd(), real.as_fd(), private.as_fd()])
        .context("the git guard did not start")
}

/// The guard's `main`. Standard input is a socket to whoever called [`mount`].
pub fn run() -> Result<()> {
    let _ = rustix::thread::set_name(c"lbox-guard");
    let supervisor = Channel::from_stdin().context("the git guard has no supervisor")?;
    let ((), fds) = supervisor.receive_with().context("the git guard got no folders")?;
    let [device, real, private] =
        fds.try_into().map_err(|_| Report::new("the git guard got too few folders"))?;
    super::serve(device, real, private)
}
