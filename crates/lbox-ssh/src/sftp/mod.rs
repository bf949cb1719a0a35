//! SFTP version 3, with OpenSSH's extensions. It is a process of its own, so a slow disk holds up
//! no other channel. File names stay bytes, which is why this is not left to russh-sftp.

mod files;
mod wire;

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, ReadDir};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, symlink};
use std::path::Path;

use rustix::fs::StatVfs;
use wire::{Fields, Reply};

const VERSION: u32 = 3;
const MAX_PACKET: u32 = 256 << 10;
const MAX_DATA: u32 = MAX_PACKET - 1024;
const NAMES_AT_ONCE: usize = 100;
const EXTENSIONS: [(&str, &str); 8] = [
    ("posix-rename@openssh.com", "1"),
    ("statvfs@openssh.com", "2"),
    ("fstatvfs@openssh.com", "2"),
    ("hardlink@openssh.com", "1"),
    ("fsync@openssh.com", "1"),
    ("lsetstat@openssh.com", "1"),
    ("limits@openssh.com", "1"),
    ("expand-path@openssh.com", "1"),
];

mod request {
    pub const INIT: u8 = 1;
    pub const OPEN: u8 = 3;
    pub const CLOSE: u8 = 4;
    pub const READ: u8 = 5;
    pub const WRITE: u8 = 6;
    pub const LSTAT: u8 = 7;
    pub const FSTAT: u8 = 8;
    pub const SETSTAT: u8 = 9;
    pub const FSETSTAT: u8 = 10;
    pub const OPENDIR: u8 = 11;
    pub const READDIR: u8 = 12;
    pub const REMOVE: u8 = 13;
    pub const MKDIR: u8 = 14;
    pub const RMDIR: u8 = 15;
    pub const REALPATH: u8 = 16;
    pub const STAT: u8 = 17;
    pub const RENAME: u8 = 18;
    pub const READLINK: u8 = 19;
    pub const SYMLINK: u8 = 20;
    pub const EXTENDED: u8 = 200;
}

mod reply {
    pub const VERSION: u8 = 2;
    pub const STATUS: u8 = 101;
    pub const HANDLE: u8 = 102;
    pub const DATA: u8 = 103;
    pub const NAME: u8 = 104;
    pub const ATTRS: u8 = 105;
    pub const EXTENDED: u8 = 201;
}

/// Answers requests until the input ends.
pub fn serve(mut input: impl Read, mut output: impl Write) -> io::Result<()> {
    let mut server = Server::default();
    let mut packet = Vec::new();
    loop {
        let mut length = [0; 4];
        match input.read_exact(&mut length) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            read => read?,
        }
        let length = u32::from_be_bytes(length);
        if length > MAX_PACKET {
            return Err(io::Error::other(format!("a request of {length} bytes is too long")));
        }
        packet.resize(length as usize, 0);
        input.read_exact(&mut packet)?;
        let mut fields = Fields(&packet);
        let (kind, id) = (fields.u8()?, fields.u32()?);
        let answer = if kind == request::INIT {
            let add = |reply: Reply, (name, version)| reply.bytes(name).bytes(version);
            EXTENSIONS.into_iter().fold(Reply::new(reply::VERSION), add).into_packet(VERSION)
        } else {
            server.answer(kind, &mut fields).unwrap_or_else(|error| failure(&error)).into_packet(id)
        };
        output.write_all(&answer)?;
        output.flush()?;
    }
}

#[derive(Default)]
struct Server {
    last_handle: u64,
    files: HashMap<u64, File>,
    folders: HashMap<u64, ReadDir>,
}

impl Server {
    fn answer(&mut self, kind: u8, fields: &mut Fields<'_>) -> io::Result<Reply> {
        let attributes = |file| Reply::new(reply::ATTRS).attributes(&file);
        match kind {
            request::OPEN => {
                let file = files::open(fields.path()?, fields.u32()?, &fields.attributes()?)?;
                let reply = self.new_handle();
                self.files.insert(self.last_handle, file);
                Ok(reply)
            }
            request::OPENDIR => {
                let folder = fs::read_dir(fields.path()?)?;
                let reply = self.new_handle();
                self.folders.insert(self.last_handle, folder);
                Ok(reply)
            }
            request::CLOSE => {
                let handle = handle(fields)?;
                let closed = self.files.remove(&handle).map(drop).or(self.folders.remove(&handle).map(drop));
                closed.map(done).ok_or_else(unknown_handle)
            }
            request::READ => read(self.file(fields)?, fields.u64()?, fields.u32()?),
            request::WRITE => {
                let (file, offset) = (self.file(fields)?, fields.u64()?);
                file.write_all_at(fields.bytes()?, offset).map(done)
            }
            request::READDIR => list(self.folders.get_mut(&handle(fields)?).ok_or_else(unknown_handle)?),
            request::STAT => fields.path()?.metadata().map(attributes),
            request::LSTAT => fields.path()?.symlink_metadata().map(attributes),
            request::FSTAT => self.file(fields)?.metadata().map(attributes),
            request::SETSTAT => files::change(fields.path()?, &fields.attributes()?, true).map(done),
            request::FSETSTAT => files::change_open(self.file(fields)?, &fields.attributes()?).map(done),
            request::REMOVE => fs::remove_file(fields.path()?).map(done),
            request::MKDIR => {
                let path = fields.path()?;
                DirBuilder::new().mode(fields.attributes()?.mode.unwrap_or(0o777)).create(path).map(done)
            }
            request::RMDIR => fs::remove_dir(fields.path()?).map(done),
            request::REALPATH => Ok(name(&files::real_path(fields.path()?)?)),
            request::RENAME => files::rename(fields.path()?, fields.path()?).map(done),
            request::READLINK => Ok(name(&fields.path()?.read_link()?)),
            // The target comes first, as in OpenSSH and against the draft.
            request::SYMLINK => symlink(fields.path()?, fields.path()?).map(done),
            request::EXTENDED => self.extension(fields),
            _ => Err(ErrorKind::Unsupported.into()),
        }
    }

    fn extension(&self, fields: &mut Fields<'_>) -> io::Result<Reply> {
        match fields.bytes()?.strip_suffix(b"@openssh.com").unwrap_or_default() {
            b"posix-rename" => fs::rename(fields.path()?, fields.path()?).map(done),
            b"statvfs" => Ok(space(&rustix::fs::statvfs(fields.path()?)?)),
            b"fstatvfs" => Ok(space(&rustix::fs::fstatvfs(self.file(fields)?)?)),
            b"hardlink" => fs::hard_link(fields.path()?, fields.path()?).map(done),
            b"fsync" => self.file(fields)?.sync_all().map(done),
            b"lsetstat" => files::change(fields.path()?, &fields.attributes()?, false).map(done),
            b"limits" => Ok(numbers([MAX_PACKET, MAX_DATA, MAX_DATA, 0].map(u64::from))),
            b"expand-path" => Ok(name(&files::real_path(&files::expand_home(fields.path()?))?)),
            _ => Err(ErrorKind::Unsupported.into()),
        }
    }

    fn new_handle(&mut self) -> Reply {
        self.last_handle += 1;
        Reply::new(reply::HANDLE).bytes(self.last_handle.to_be_bytes())
    }

    fn file(&self, fields: &mut Fields<'_>) -> io::Result<&File> {
        self.files.get(&handle(fields)?).ok_or_else(unknown_handle)
    }
}

fn handle(fields: &mut Fields<'_>) -> io::Result<u64> {
    Fields(fields.bytes()?).u64()
}

fn unknown_handle() -> io::Error {
    io::Error::other("there is no such handle")
}

fn read(file: &File, offset: u64, length: u32) -> io::Result<Reply> {
    let mut data = vec![0; length.min(MAX_DATA) as usize];
    match file.read_at(&mut data, offset)? {
        0 if length > 0 => Err(ErrorKind::UnexpectedEof.into()),
        count => Ok(Reply::new(reply::DATA).bytes(&data[..count])),
    }
}

fn list(folder: &mut ReadDir) -> io::Result<Reply> {
    // A file that was deleted meanwhile is left out.
    let found = folder.flatten().filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?)));
    let found: Vec<_> = found.take(NAMES_AT_ONCE).collect();
    if found.is_empty() {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(found.iter().fold(Reply::new(reply::NAME).u32(wire::saturated(found.len())), |reply, (name, file)| {
        reply.bytes(name.as_bytes()).bytes(files::long_name(name.as_ref(), file)).attributes(file)
    }))
}

fn name(path: &Path) -> Reply {
    let path = path.as_os_str().as_bytes();
    Reply::new(reply::NAME).u32(1).bytes(path).bytes(path).u32(0)
}

fn space(disk: &StatVfs) -> Reply {
    let StatVfs { f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail, .. } = *disk;
    // The protocol has only "read-only" and "no set-id", under Linux's numbers.
    let (id, flags, longest) = (disk.f_fsid, disk.f_flag.bits() & 3, disk.f_namemax);
    numbers([f_bsize, f_frsize, f_blocks, f_bfree, f_bavail, f_files, f_ffree, f_favail, id, flags, longest])
}

fn numbers(numbers: impl IntoIterator<Item = u64>) -> Reply {
    numbers.into_iter().fold(Reply::new(reply::EXTENDED), Reply::u64)
}

fn done((): ()) -> Reply {
    status(0, "Success")
}

fn failure(error: &io::Error) -> Reply {
    let code = match error.kind() {
        ErrorKind::UnexpectedEof => 1,
        ErrorKind::NotFound | ErrorKind::NotADirectory => 2,
        ErrorKind::PermissionDenied => 3,
        ErrorKind::InvalidData => 5,
        ErrorKind::Unsupported => 8,
        _ => 4,
    };
    status(code, &error.to_string())
}

fn status(code: u32, message: &str) -> Reply {
    Reply::new(reply::STATUS).u32(code).bytes(message).bytes("en")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status_for(request: Reply) -> u8 {
        let mut answer = Vec::new();
        serve(&request.into_packet(7)[..], &mut answer).unwrap();
        assert_eq!(answer[4..9], [reply::STATUS, 0, 0, 0, 7]);
        answer[12]
    }

    #[test]
    fn bad_requests_get_a_status() {
        assert_eq!(status_for(Reply::new(request::STAT).u32(1000)), 5);
        assert_eq!(status_for(Reply::new(request::STAT).bytes(b"/no/such/\xff")), 2);
        assert_eq!(status_for(Reply::new(request::READ).bytes([0; 8]).u64(0).u32(u32::MAX)), 4);
        assert_eq!(status_for(Reply::new(request::EXTENDED).bytes("other@example.com")), 8);
        assert_eq!(status_for(Reply::new(99)), 8);
        assert!(serve(&[0xff; 8][..], io::sink()).unwrap_err().to_string().contains("too long"));
    }
}
