//! Mounting a FUSE filesystem, and starting the process in U0 that serves it.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::process::Command;

use lbox_base::Channel;
use rustix::mount::MountFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Fails on a machine that does not give the user FUSE.
pub fn open_device() -> io::Result<OwnedFd> {
    File::options().read(true).write(true).open("/dev/fuse").map(Into::into)
}

#[derive(Debug)]
pub(crate) struct Server<'a> {
    /// Must call [`receive`].
    pub role: Command,
    /// The filesystem's type, as in `fuse.NAME`.
    pub kind: &'a str,
    pub options: &'a str,
    /// Opened in U0.
    pub device: OwnedFd,
}

impl Server<'_> {
    /// The process keeps the only copy of the device, so once it has ended every use of the mount fails at once.
    pub fn mount(self, target: &Path, order: &impl Serialize, folders: &[BorrowedFd<'_>]) -> io::Result<()> {
        let Self { mut role, kind, options, device } = self;
        let options = format!("fd={},rootmode=40000,user_id=0,group_id=0,{options}", device.as_raw_fd());
        let (channel, theirs) = Channel::pair()?;
        role.stdin(OwnedFd::from(theirs)).spawn()?;
        drop(role);
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        rustix::mount::mount("lbox", target, kind, flags, CString::new(options)?.as_c_str())?;
        channel.send_with(order, &[&[device.as_fd()], folders].concat())
    }
}

/// Gives the order, and the device followed by the folders. Standard input is a socket to the supervisor.
pub(crate) fn receive<T: DeserializeOwned, const N: usize>() -> io::Result<(T, [OwnedFd; N])> {
    let (order, fds) = Channel::from_stdin()?.receive_with()?;
    Ok((order, fds.try_into().map_err(|_| io::Error::other("too few folders came"))?))
}
