//! The one place that prints. Data goes to stdout and messages to stderr, and both are escaped,
//! since nearly anything may quote a repository, an image or a box.

use std::env;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use lbox_base::{Context, Report, Result, text};
use serde::Serialize;

const RED: &str = "1;31";
const YELLOW: &str = "1;33";
const CYAN: &str = "1;36";
const FULL_DISK: &str = "make room on the disk, and run the command again; `lbox gc` frees what no box uses";

pub fn has_color() -> bool {
    let is_dumb = env::var_os("TERM").is_some_and(|term| term == "dumb");
    io::stderr().is_terminal() && !is_dumb && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Says what lbox is doing.
pub fn step(message: impl Display) {
    to_stderr(&format!("{}\n", text::lines(&message.to_string())));
}

pub fn notice(message: impl Display) {
    labelled("note", YELLOW, message);
}

/// A notice with a next step.
pub fn advice(report: &Report) {
    notice(report);
    report.hint.iter().for_each(|hint| labelled("hint", CYAN, hint));
}

pub fn error(report: &Report) {
    labelled("error", RED, report);
    // Any step can meet a full disk, and its own hint would mislead then.
    let is_full = ["No space left on device (os", "quota exceeded (os"]
        .iter()
        .any(|cause| report.message.contains(cause))
// The kernel has the same error for too many namespaces.
&& !report.message.contains("namespace");
    if let Some(hint) = is_full.then_some(FULL_DISK).or(report.hint.as_deref()) {
        labelled("hint", CYAN, hint);
    }
}

/// Later lines are indented, so that quoted text cannot pass for a message of its own.
fn labelled(label: &str, color: &str, message: impl Display) {
    let label = if has_color() { format!("\x1b[{color}m{label}:\x1b[0m") } else { format!("{label}:") };
    to_stderr(&format!("{label} {}\n", text::lines(message.to_string().trim_end()).replace('\n', "\n  ")));
}

/// Writes text that is already safe. If stderr is gone, there is nowhere to say so.
pub fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn line(data: impl Display) -> Result<()> {
    to_stdout(format!("{}\n", text::lines(&data.to_string())).as_bytes())
}

pub fn json(data: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(data).context("cannot write JSON")?;
    to_stdout(format!("{}\n", text::json(&json)).as_bytes())
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let cells = rows.into_iter().map(|row| row.map(|cell| text::one_line(&cell)));
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(cells).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    rows.iter().try_for_each(|row| {
        let padded: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        line(padded.join("  ").trim_end())
    })
}

/// Writes bytes that are already safe.
pub fn to_stdout(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // As `lbox logs | head` expects.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        written => written.context("cannot write to standard output"),
    }
}

/// Whether there is a person to ask.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Gives the answer in lower case. The end of input is an empty answer.
pub fn ask(question: &str) -> Result<String> {
    // What was typed before the question appeared is no answer to it.
    let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
    to_stderr(&format!("{} ", text::lines(question)));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read your answer")?;
    Ok(answer.trim().to_lowercase())
}

/// Anything but yes is no.
pub fn confirm(question: &str) -> Result<bool> {
    Ok(matches!(ask(&format!("{question} [y/N]"))?.as_str(), "y" | "yes"))
}
