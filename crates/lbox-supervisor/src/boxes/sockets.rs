//! The sockets in a box's folder.

use std::fs::{self, File};
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use lbox_base::{Context, Result};
use lbox_runtime::fs::fd_path;

use super::BoxDir;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Socket {
    Control,
    Gateway,
}

impl Socket {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Control => "control.sock",
            Self::Gateway => "gateway.sock",
        }
    }
}

impl BoxDir {
    pub(crate) fn listen(&self, socket: Socket) -> Result<UnixListener> {
        let bind = |path: &Path| {
            let _ = fs::remove_file(path);
            UnixListener::bind(path)
        };
        self.at_socket(socket, bind).with_context(|| format!("cannot listen in {}", self.path().display()))
    }

    pub(crate) fn connect(&self, socket: Socket) -> io::Result<UnixStream> {
        self.at_socket(socket, |path| UnixStream::connect(path))
    }

    /// A socket's path must fit 108 bytes, so it goes through a descriptor of the folder.
    fn at_socket<T>(&self, socket: Socket, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let folder = File::open(self.path())?;
        act(&fd_path(&folder).join(socket.name()))
    }
}
