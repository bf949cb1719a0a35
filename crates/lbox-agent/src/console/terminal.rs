//! Takes a terminal over, and gives it back.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios};

/// A suspended console would hold prompts that nobody sees, so `SIGTSTP` ends it too.
const SIGNALS: [Signal; 5] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGTSTP];

pub struct Terminal {
    input: File,
    output: File,
    pub signals: SignalFd,
    saved_modes: Termios,
    saved_mask: SigSet,
}

impl Terminal {
    pub fn take(input: BorrowedFd<'_>, output: BorrowedFd<'_>) -> io::Result<Self> {
        let caught = SigSet::from_iter(SIGNALS);
        let terminal = Self {
            input: input.try_clone_to_owned()?.into(),
            output: output.try_clone_to_owned()?.into(),
            signals: SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?,
            saved_modes: termios::tcgetattr(input)?,
            saved_mask: caught.thread_swap_mask(SigmaskHow::SIG_BLOCK)?,
        };
        let mut modes = terminal.saved_modes.clone();
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(input, OptionalActions::Flush, &modes)?;
        Ok(terminal)
    }

    pub fn keyboard(&self) -> BorrowedFd<'_> {
        self.input.as_fd()
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.input).read(buffer)
    }

    pub fn discard_input(&self) -> io::Result<()> {
        Ok(termios::tcflush(&self.input, QueueSelector::IFlush)?)
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        (&self.output).write_all(text.as_bytes())
    }

    pub fn width(&self) -> usize {
        termios::tcgetwinsize(&self.output)
            .ok()
            .filter(|size| size.ws_col > 0)
            .map_or(80, |size| size.ws_col.into())
    }
}

impl Drop for Terminal {
    /// Unread input is dropped: it may be part of a passphrase, which the shell would show.
    fn drop(&mut self) {
        let _ = self.write(super::draw::CLEAR_LINE);
        let _ = termios::tcsetattr(&self.input, OptionalActions::Flush, &self.saved_modes);
        while let Ok(Some(_)) = self.signals.read_signal() {}
        let _ = self.saved_mask.thread_set_mask();
    }
}
