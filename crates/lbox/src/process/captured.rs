//! A process in a box whose output lbox reads, rather than hands to the terminal.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use lbox_base::{Channel, Context, Report, Result, text};
use lbox_runtime::init::{Exit, Process, Request, StartError, Streams};
use rustix::event::PollFlags;
use rustix::io::{Errno, ioctl_fionbio, read};

use super::{Remote, either, release, stopped_meanwhile};
use crate::output;

const MAX_LINE: usize = 256 << 10;
/// As much as a pipe holds.
const CHUNK: usize = 64 << 10;
const PAUSE: Duration = Duration::from_millis(500);

/// Dropping this ends the process, unless it was detached.
#[derive(Debug)]
pub struct Captured {
    session: Channel,
    /// `None` once it has closed.
    output: Option<OwnedFd>,
    unfinished: Vec<u8>,
    /// How long the start of a line waits for its end, if not for ever.
    pause: Option<Duration>,
}

impl Captured {
    pub fn start(remote: &Remote, process: Process) -> Result<Self> {
        Self::try_start(remote, process).map_err(|error| error.report)
    }

    /// For a caller that needs the exit status of a failure.
    pub fn try_start(remote: &Remote, process: Process) -> Result<Self, StartError> {
        let (session, mut fds) = remote.start(&Request::Exec(process, Streams::Output))?;
        let output = fds.pop().ok_or_else(|| Report::new("the box's init sent no stream"))?;
        ioctl_fionbio(&output, true).context("the box's init sent the wrong stream")?;
        Ok(Self { session, output: Some(output), unfinished: Vec::new(), pause: None })
    }

    /// For a person, who should see "Installing..." before it is done.
    pub fn live(self) -> Self {
        Self { pause: Some(PAUSE), ..self }
    }

    /// Hands over each line, with its `\n` or `\r`, until the process ends. `None` means that `limit` came first.
    pub fn wait(&mut self, limit: Option<Duration>, mut on_line: impl FnMut(&str)) -> Result<Option<Exit>> {
        let start = Instant::now();
        let mut last_line = start;
        let has_ended = loop {
            let left = limit.map(|limit| limit.saturating_sub(start.elapsed()));
            let pause = self.pause.filter(|_| !self.unfinished.is_empty());
            let patience = left.into_iter().chain(pause).min();
            let [has_ended, _] =
                either((&self.session, PollFlags::IN), self.output.as_ref().map(AsFd::as_fd), patience);
            if self.unfinished.is_empty() {
                last_line = Instant::now();
            }
            self.read_some(&mut |line| {
                last_line = Instant::now();
                on_line(line);
            });
            if !self.unfinished.is_empty() && pause.is_some_and(|pause| last_line.elapsed() >= pause) {
                self.finish_line(&mut on_line);
            }
            if has_ended || left == Some(Duration::ZERO) {
                break has_ended;
            }
        };
        if !self.unfinished.is_empty() {
            self.unfinished.push(b'\n');
            self.finish_line(&mut on_line);
        }
        let exit = has_ended.then(|| self.session.receive().map_err(|_| stopped_meanwhile())).transpose()?;
        if has_ended {
            release(&self.session, self.output.take());
        }
        Ok(exit)
    }

    /// Leaves the process running, with its output going to the box's log.
    pub fn detach(self) {
        release(&self.session, self.output);
    }

    fn read_some(&mut self, on_line: &mut impl FnMut(&str)) {
        let mut buffer = vec![0; CHUNK];
        match self.output.as_ref().map(|output| read(output, &mut buffer[..])) {
            None | Some(Err(Errno::AGAIN | Errno::INTR)) => {}
            Some(Ok(0) | Err(_)) => self.output = None,
            Some(Ok(count)) => {
                let is_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
                buffer.truncate(count);
                // A carriage return means "overwrite this line", unless it is half of a line break.
                buffer.dedup_by(|next, last| {
                    let is_break = (*last, *next) == (b'\r', b'\n');
                    if is_break {
                        *last = b'\n';
                    }
                    is_break
                });
                for piece in buffer.split_inclusive(is_end) {
                    self.unfinished.extend(piece);
                    if piece.last().is_some_and(is_end) || self.unfinished.len() > MAX_LINE {
                        self.finish_line(on_line);
                    }
                }
            }
        }
    }

    fn finish_line(&mut self, on_line: &mut impl FnMut(&str)) {
        on_line(&String::from_utf8_lossy(&self.unfinished));
        self.unfinished.clear();
    }
}

/// Shows a line of a command's output behind a margin, so that it cannot pass for lbox's own words.
pub fn show_line(label: Option<&str>, line: &str) {
    let label = label.map(|label| format!("[{}] ", text::one_line(label))).unwrap_or_default();
    let (content, end) =
        line.strip_suffix('\r').map_or((line.trim_end_matches('\n'), '\n'), |content| (content, '\r'));
    output::to_stderr(&format!("  | {label}{}{end}", text::with_colors(content, output::has_color())));
}
