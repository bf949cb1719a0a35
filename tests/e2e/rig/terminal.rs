//! Drives a program through a pseudo-terminal.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::fchown;
use std::process::{Child, Command};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::poll;
use super::running::{Capture, exit_code};

/// Dropping it kills the process.
#[derive(Debug)]
pub struct Terminal {
    master: File,
    child: Child,
    screen: Capture,
    /// How many bytes earlier calls of `expect` have passed.
    seen: usize,
}

impl Terminal {
    pub(super) fn start(mut command: Command, uid: u32) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = File::from(openpt(flags).unwrap());
        unlockpt(&master).unwrap();
        let slave = ioctl_tiocgptpeer(&master, flags).unwrap();
        fchown(&slave, Some(uid), None).unwrap();
        set_size(&master, 80, 24);
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        let child = command.spawn().unwrap();
        Self { screen: Capture::start(master.try_clone().unwrap()), master, child, seen: 0 }
    }

    pub fn pid(&self) -> i32 {
        self.child.id().cast_signed()
    }

    /// Types keys: `"\r"` is Enter and `"\x03"` is Ctrl-C.
    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text` to appear after the previous match. What is typed appears too, by echo.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let find =
            || self.screen.bytes()[self.seen..].windows(text.len()).position(|part| part == text.as_bytes());
        poll(|| (self.screen.has_ended() || find().is_some()).then_some(()));
        let Some(position) = find() else { panic!("expected {text:?} on the terminal:\n{}", self.text()) };
        self.seen += position + text.len();
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        set_size(&self.master, columns, rows);
        self
    }

    /// Everything written so far, escape sequences included.
    pub fn text(&self) -> String {
        self.screen.text()
    }

    /// Whether line editing is off.
    pub fn is_raw(&self) -> bool {
        !tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ICANON)
    }

    /// Whether what is typed is shown.
    pub fn echoes(&self) -> bool {
        tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ECHO)
    }

    /// Waits for the exit status.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        let status = poll(|| self.child.try_wait().unwrap().filter(|_| self.screen.has_ended()));
        let Some(status) = status else { panic!("hung, or left the terminal open:\n{}", self.text()) };
        exit_code(status)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn set_size(master: &File, columns: u16, rows: u16) {
    tcsetwinsize(master, Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}
