//! Runs a Compose service's command and health check as the supervisor orders. It decides nothing.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::process::Stdio;

use lbox_base::{Channel, Context, Report, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Signal, kill_process, kill_process_group};

use super::children::{Child, kill_all};
use super::console::Console;
use super::spawn::Launch;
use super::{Cue, Duties, Exit, MAX_CHECK_OUTPUT, News, Process, Shared};

struct Keeper<'a> {
    duties: &'a Duties,
    shared: &'a Shared,
    command: Option<Child>,
    console: Console,
    /// The command's last run, whose processes may linger.
    ended: Option<Child>,
    check: Option<Check>,
}

/// A health check that runs. Dropping it ends its processes.
struct Check {
    number: u64,
    child: Child,
    pipe: Option<PipeReader>,
    output: Vec<u8>,
}

pub(super) fn serve(caller: &Channel, shared: &Shared, duties: &Duties) -> io::Result<()> {
    let console = Console::default();
    let mut keeper = Keeper { duties, shared, command: None, console, ended: None, check: None };
    loop {
        let check = keeper.check.as_ref();
        let watched = [
            Some(caller.as_fd()),
            keeper.command.as_ref().map(|command| command.exit.as_fd()),
            check.map(|check| check.child.exit.as_fd()),
            check.and_then(|check| check.pipe.as_ref()).map(AsFd::as_fd),
            keeper.console.watched(),
        ];
        let mut fds: Vec<_> = watched.iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
        let mut ready = fds.iter().map(|fd| !fd.revents().is_empty());
        let news = match watched.map(|fd| fd.is_some() && ready.next() == Some(true)) {
            [true, ..] => keeper.obey(caller.receive()?),
            [_, true, ..] => keeper.finish_command()?,
            [_, _, true, ..] => keeper.check.take().map(Check::finish).transpose()?,
            _ => {
                keeper.check.iter_mut().for_each(Check::read);
                keeper.console.relay();
                None
            }
        };
        news.map_or(Ok(()), |news| caller.send(&news))?;
    }
}

impl Keeper<'_> {
    fn obey(&mut self, cue: Cue) -> Option<News> {
        match cue {
            Cue::Start => {
                Some(self.start().map_or_else(|report| News::NotStarted(report.message), |()| News::Started))
            }
            Cue::Signal(number) => {
                let Some(command) = &self.command else { return Some(News::Ended(0)) };
                // Real-time signals have no name in rustix, and get the usual one instead.
                let _ = kill_process(command.pid, Signal::from_named_raw(number).unwrap_or(Signal::TERM));
                None
            }
            Cue::Check(number) => {
                let failed = self.start_check(number).err();
                failed.map(|report| News::Checked { number, passed: false, output: report.message })
            }
            Cue::CancelCheck => {
                self.check = None;
                None
            }
        }
    }

    fn start(&mut self) -> Result<()> {
        self.ended.take().iter().for_each(Child::hang_up);
        let Some(command) = &self.duties.command else { return Ok(()) };
        let launch = Launch::new(command, self.shared).map_err(|error| error.report)?;
        let (console, streams) =
            Console::open(self.duties, launch.owner().0).context("cannot make the command's streams")?;
        self.command = Some(launch.start(streams, self.duties.tty).map_err(|error| error.report)?);
        self.console = console;
        Ok(())
    }

    fn finish_command(&mut self) -> io::Result<Option<News>> {
        let Some(command) = self.command.take() else { return Ok(None) };
        let exit: Exit = command.exit.receive()?;
        self.console.relay();
        self.check = None;
        if self.duties.is_whole_container {
            kill_all();
        } else {
            self.ended = Some(command);
        }
        Ok(Some(News::Ended(exit.status())))
    }

    fn start_check(&mut self, number: u64) -> Result<()> {
        let process = self.duties.check.as_ref().ok_or_else(|| Report::new("there is no health check"))?;
        let open = || {
            let (pipe, writer) = io::pipe()?;
            rustix::io::ioctl_fionbio(&pipe, true)?;
            // The check's user may open `/dev/stdout`.
            rustix::fs::fchmod(&writer, rustix::fs::Mode::from_raw_mode(0o622))?;
            Ok::<_, io::Error>((pipe, [Stdio::null(), writer.try_clone()?.into(), writer.into()]))
        };
        let (pipe, streams) = open().context("cannot make a pipe")?;
        let child = self.spawn(process, streams)?;
        self.check = Some(Check { number, child, pipe: Some(pipe), output: Vec::new() });
        Ok(())
    }

    fn spawn(&self, process: &Process, streams: [Stdio; 3]) -> Result<Child> {
        let started = Launch::new(process, self.shared).and_then(|launch| launch.start(streams, false));
        started.map_err(|error| error.report)
    }
}

impl Check {
    /// Keeps the start of the output, and drains the rest so that the check never waits.
    fn read(&mut self) {
        let mut buffer = [0; 16 << 10];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(0)) => self.pipe = None,
            Some(Ok(count)) => self.output.extend(&buffer[..count.min(MAX_CHECK_OUTPUT - self.output.len())]),
            Some(Err(_)) | None => {}
        }
    }

    fn finish(mut self) -> io::Result<News> {
        let passed = self.child.exit.receive::<Exit>()? == Exit::Code(0);
        self.read();
        Ok(News::Checked {
            number: self.number,
            passed,
            output: String::from_utf8_lossy(&self.output).into(),
        })
    }
}

impl Drop for Check {
    fn drop(&mut self) {
        let _ = kill_process_group(self.child.pid, Signal::KILL);
    }
}
