//! The host's terminal. The box never holds it: it gets one of its own, and bytes are relayed.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use rustix::process::getpgrp;
use rustix::termios::{
    LocalModes, OptionalActions, Termios, Winsize, tcgetattr, tcgetpgrp, tcgetwinsize, tcsetattr,
    tcsetwinsize,
};

/// Whether a person is typing at this process and sees what it prints.
pub fn is_interactive() -> bool {
    io::stdout().is_terminal() && tcgetpgrp(io::stdin()) == Ok(getpgrp())
}

/// Whether standard input is a terminal that another job has for now.
pub fn is_in_background() -> bool {
    tcgetpgrp(io::stdin()).is_ok_and(|foreground| foreground != getpgrp())
}

/// Whether standard input is a terminal on which some program has switched line editing off.
pub fn is_read_by_key() -> bool {
    tcgetattr(io::stdin()).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
}

pub fn size() -> Winsize {
    tcgetwinsize(io::stdout()).unwrap_or(Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })
}

pub fn copy_size_to(master: impl AsFd) {
    let _ = tcsetwinsize(master, size());
}

/// A name that images have a description of. Newer terminals all speak xterm's language.
pub fn kind() -> String {
    let common = ["dumb", "linux", "screen", "screen-256color", "tmux-256color", "vt100", "xterm"];
    std::env::var("TERM")
        .ok()
        .filter(|term| common.contains(&term.as_str()))
        .unwrap_or("xterm-256color".into())
}

/// Passes every key through, Ctrl-C included, until dropped.
pub struct Raw(Termios);

impl Raw {
    pub fn enter() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        // Flushing drops the terminal's answers to the box's queries, which the host's shell would read.
        let _ = tcsetattr(io::stdin(), OptionalActions::Flush, &self.0);
    }
}
