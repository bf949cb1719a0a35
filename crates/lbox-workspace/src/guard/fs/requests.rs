//! FUSE's requests and replies.

use std::ffi::OsStr;
use std::fs::FileTimes;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use fuser::{
    BsdFileFlags, Errno, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo, LockOwner,
    OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory, ReplyEmpty, ReplyEntry,
    ReplyOpen, ReplyStatfs, ReplyWrite, Request, TimeOrNow, WriteFlags,
};
use rustix::fs::OFlags;

use super::view::{Changes, Entry, View};

/// Node numbers are never used twice.
const GENERATION: Generation = Generation(0);
/// What a listing gives in place of a node number. With 0, the C library would skip the entry.
const UNKNOWN_NODE: INodeNo = INodeNo(0xffff_ffff);

/// One request at a time, so the box can change nothing between a check and the act.
#[derive(Debug)]
pub struct Filter(pub Mutex<View>);

impl Filter {
    fn view(&self) -> MutexGuard<'_, View> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The value, or else replies with the error and returns.
macro_rules! or_reply {
    ($reply:ident, $result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return $reply.error(io::Error::from(error).into()),
        }
    };
}

impl Filesystem for Filter {
    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        send_entry(reply, self.view().look_up((parent, name)));
    }

    fn forget(&self, _: &Request, node: INodeNo, lookups: u64) {
        self.view().nodes.forget(node, lookups);
    }

    fn getattr(&self, _: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        send_attributes(reply, self.view().attributes(node));
    }

    /// Everything stays the host user's. A new owner is ignored, since setup scripts run `chown -R`.
    fn setattr(
        &self,
        _: &Request,
        node: INodeNo,
        mode: Option<u32>,
        _uid: Option<u32>,
        _gid: Option<u32>,
        size: Option<u64>,
        accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>,
        _: Option<SystemTime>,
        handle: Option<FileHandle>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _: bool,
        reply: ReplyAttr,
    ) {
        let changes = Changes { mode, size, times: times(accessed, modified) };
        send_attributes(reply, self.view().change(node, handle, &changes));
    }

    fn readlink(&self, _: &Request, node: INodeNo, reply: ReplyData) {
        let target = or_reply!(reply, self.view().read_link(node));
        reply.data(&target);
    }

    fn mknod(&self, _: &Request, _: INodeNo, _: &OsStr, _: u32, _: u32, _: u32, _: Owner, reply: ReplyEntry) {
        reply.error(Errno::EPERM);
    }

    fn symlink(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        target: &Path,
        _: Owner,
        reply: ReplyEntry,
    ) {
        send_entry(reply, self.view().make_symlink((parent, name), target));
    }

    fn mkdir(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        send_entry(reply, self.view().make_folder((parent, name), mode));
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        send_done(reply, self.view().remove((parent, name), false));
    }

    fn rmdir(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        send_done(reply, self.view().remove((parent, name), true));
    }

    fn rename(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let flags = rustix::fs::RenameFlags::from_bits_retain(flags.bits());
        send_done(reply, self.view().rename((parent, name), (new_parent, new_name), flags));
    }

    fn link(&self, _: &Request, node: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        send_entry(reply, self.view().link(node, (parent, name)));
    }

    fn open(&self, _: &Request, node: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let (handle, manner) = or_reply!(reply, self.view().open(node, open_flags(flags.0)));
        reply.opened(handle, manner);
    }

    fn create(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        _: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let (entry, handle, manner) =
            or_reply!(reply, self.view().create((parent, name), open_flags(flags), mode));
        let Entry { attributes, attribute_lifetime, name_lifetime } = &entry;
        reply.created_with_ttls(attribute_lifetime, name_lifetime, attributes, GENERATION, handle, manner);
    }

    fn read(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let data = or_reply!(reply, self.view().read(node, handle, offset, size));
        reply.data(&data);
    }

    fn write(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let written = self.view().handles.file(node, handle).and_then(|file| file.write_at(data, offset));
        let written = or_reply!(reply, written);
        reply.written(written.try_into().unwrap_or(u32::MAX));
    }

    fn fsync(&self, _: &Request, node: INodeNo, handle: FileHandle, _: bool, reply: ReplyEmpty) {
        send_done(reply, self.view().handles.file(node, handle).and_then(|file| file.sync_all()));
    }

    fn release(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.view().handles.close(node, handle);
        reply.ok();
    }

    fn opendir(&self, _: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let handle = or_reply!(reply, self.view().handles.reserve());
        reply.opened(handle, FopenFlags::empty());
    }

    fn readdir(
        &self,
        _: &Request,
        node: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        let mut view = self.view();
        let listing = or_reply!(reply, view.list(node, handle, offset == 0));
        let rest = usize::try_from(offset).ok().and_then(|offset| listing.get(offset..)).unwrap_or_default();
        for (index, (name, kind)) in rest.iter().enumerate() {
            let kind = match kind {
                rustix::fs::FileType::Directory => FileType::Directory,
                rustix::fs::FileType::Symlink => FileType::Symlink,
                _ => FileType::RegularFile,
            };
            let is_full = reply.add(UNKNOWN_NODE, offset + index as u64 + 1, kind, name);
            if is_full {
                break;
            }
        }
        reply.ok();
    }

    fn fsyncdir(&self, _: &Request, node: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        send_done(reply, self.view().sync_folder(node));
    }

    fn releasedir(&self, _: &Request, node: INodeNo, handle: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        self.view().handles.close(node, handle);
        reply.ok();
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        let disk = or_reply!(reply, rustix::fs::fstatvfs(&self.view().stores.real));
        let [block, name, fragment] =
            [disk.f_bsize, disk.f_namemax, disk.f_frsize].map(|size| size.try_into().unwrap_or(u32::MAX));
        reply.statfs(
            disk.f_blocks,
            disk.f_bfree,
            disk.f_bavail,
            disk.f_files,
            disk.f_ffree,
            block,
            name,
            fragment,
        );
    }
}

fn send_entry(reply: ReplyEntry, entry: io::Result<Entry>) {
    let entry = or_reply!(reply, entry);
    reply.entry_with_ttls(&entry.attribute_lifetime, &entry.name_lifetime, &entry.attributes, GENERATION);
}

fn send_attributes(reply: ReplyAttr, entry: io::Result<Entry>) {
    let entry = or_reply!(reply, entry);
    reply.attr(&entry.attribute_lifetime, &entry.attributes);
}

fn send_done(reply: ReplyEmpty, result: io::Result<()>) {
    or_reply!(reply, result);
    reply.ok();
}

fn open_flags(flags: i32) -> OFlags {
    OFlags::from_bits_retain(flags.cast_unsigned())
}

fn times(accessed: Option<TimeOrNow>, modified: Option<TimeOrNow>) -> Option<FileTimes> {
    let instant = |time| match time {
        TimeOrNow::SpecificTime(time) => time,
        TimeOrNow::Now => SystemTime::now(),
    };
    let times = FileTimes::new();
    let times = accessed.map_or(times, |time| times.set_accessed(instant(time)));
    let times = modified.map_or(times, |time| times.set_modified(instant(time)));
    accessed.or(modified).map(|_| times)
}
