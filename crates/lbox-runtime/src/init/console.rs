//! The streams of a service's command. An input that stays open is what keeps a plain shell alive.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Stdio;

use rustix::fs::fchown;
use rustix::process::Uid;
use rustix::termios::{OptionalActions, OutputModes, tcgetattr, tcsetattr};

use super::Duties;
use super::exec::open_terminal;

/// More than a terminal holds, so that one round takes a command's last words.
const ROUND_BYTES: u64 = 128 << 10;

#[derive(Default)]
pub(super) struct Console {
    master: Option<File>,
    /// The pipe's other end, or the terminal, whose master would otherwise report a hang-up without end.
    _held: Option<OwnedFd>,
}

impl Console {
    /// Comes with the command's three streams.
    pub fn open(duties: &Duties, owner: Uid) -> io::Result<(Self, [Stdio; 3])> {
        let with_input = |input| [input, Stdio::inherit(), Stdio::inherit()];
        if duties.tty {
            let (master, terminal) = open_terminal(24, 80)?;
            rustix::io::ioctl_fionbio(&master, true)?;
            fchown(&terminal, Some(owner), None)?;
            // The output goes to a log, which wants no carriage returns.
            let mut modes = tcgetattr(&terminal)?;
            modes.output_modes -= OutputModes::ONLCR;
            tcsetattr(&terminal, OptionalActions::Now, &modes)?;
            let streams = [terminal.try_clone()?, terminal.try_clone()?, terminal.try_clone()?];
            Ok((Self { master: Some(master.into()), _held: Some(terminal) }, streams.map(Stdio::from)))
        } else if duties.stdin_open {
            let (input, writer) = io::pipe()?;
            fchown(&input, Some(owner), None)?;
            Ok((Self { master: None, _held: Some(writer.into()) }, with_input(input.into())))
        } else {
            Ok((Self::default(), with_input(Stdio::null())))
        }
    }

    /// Call [`Self::relay`] when it is readable.
    pub fn watched(&self) -> Option<BorrowedFd<'_>> {
        self.master.as_ref().map(AsFd::as_fd)
    }

    /// Passes on to the log what the terminal shows.
    pub fn relay(&mut self) {
        let Some(master) = &self.master else { return };
        let mut shown = Vec::new();
        let is_over = match master.take(ROUND_BYTES).read_to_end(&mut shown) {
            Ok(count) => count == 0,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        };
        let _ = io::stderr().write_all(&shown);
        if is_over {
            self.master = None;
        }
    }
}
