//! Reading a new passphrase. It is never an argument, which other users could see.

use std::io;

use lbox_base::{Context, Report, Result};
use lbox_keys::Zeroizing;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::output;

/// Asks twice in a terminal. Otherwise it takes the first line of standard input.
pub fn choose(key: &str) -> Result<Zeroizing<String>> {
    if !output::can_ask() {
        return read_line().context("cannot read a passphrase from standard input");
    }
    let ask = |question: &str| hidden(question).context("cannot read a passphrase");
    let first = ask(&format!("New passphrase for {key}: "))?;
    if first != ask("The same again: ")? {
        return Err(Report::new("the passphrases differ").or_hint("run the command again"));
    }
    Ok(first)
}

fn hidden(question: &str) -> io::Result<Zeroizing<String>> {
    let before = tcgetattr(io::stdin())?;
    let mut quiet = before.clone();
    quiet.local_modes = (quiet.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    tcsetattr(io::stdin(), OptionalActions::Flush, &quiet)?;
    output::to_stderr(&lbox_base::text::one_line(question));
    let line = read_line();
    tcsetattr(io::stdin(), OptionalActions::Now, &before)?;
    line
}

fn read_line() -> io::Result<Zeroizing<String>> {
    let mut line = Zeroizing::new(String::new());
    io::stdin().read_line(&mut line)?;
    let length = line.trim_end_matches(['\r', '\n']).len();
    line.truncate(length);
    Ok(line)
}
