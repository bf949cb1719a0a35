//! The approval console: a terminal attached to the broker.

mod draw;
mod prompt;
mod terminal;

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;
use std::time::{Duration, Instant};

use draw::{CLEAR_LINE, Style};
use lbox_base::{Channel, Context, Report, Result};
use prompt::{DEAD_TIME, Prompt};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use terminal::Terminal;
use zeroize::Zeroizing;

use crate::ask::Wants;
use crate::control::{FromConsole, ToConsole};
use crate::{Broker, Places};

const CTRL_C: u8 = 0x03;
const CTRL_D: u8 = 0x04;
const REDRAW: Duration = Duration::from_millis(50);
const MAX_HELD_NOTES: usize = 100;

/// Runs on standard input and output until the user quits or a signal arrives. Call it on the only thread.
///
/// `start_broker` is as for [`Broker::connect_or_start`].
pub fn run(places: &Places, start_broker: impl Fn() -> Command) -> Result<()> {
    run_on(io::stdin().as_fd(), io::stdout().as_fd(), places, start_broker)
}

/// Like [`run`], on any terminal.
pub fn run_on(
    input: BorrowedFd<'_>,
    output: BorrowedFd<'_>,
    places: &Places,
    start_broker: impl Fn() -> Command,
) -> Result<()> {
    if !input.is_terminal() || !output.is_terminal() {
        return Err(Report::new("the approval console needs a terminal")
            .or_hint("run it in one, or run `lbox ssh-agent --daemon` to be asked on the desktop"));
    }
    crate::hide_memory()?;
    let terminal = Terminal::take(input, output).context("cannot set up the terminal")?;
    let has_color = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut awaits_enter = false;
    loop {
        let broker = Broker::connect_or_start(places, &start_broker)?.attach_console()?;
        let (prompt, held, status, last_activity) = Default::default();
        let mut console = Console {
            terminal: &terminal,
            broker,
            has_color,
            prompt,
            held,
            status,
            last_activity,
            awaits_enter,
        };
        match console.serve().context("cannot use the terminal")? {
            End::Quit => return Ok(()),
            End::BrokerLeft => awaits_enter = console.awaits_enter || console.wants_passphrase(),
        }
    }
}

enum End {
    Quit,
    BrokerLeft,
}

struct Console<'a> {
    terminal: &'a Terminal,
    broker: Channel,
    has_color: bool,
    prompt: Option<Prompt>,
    /// Notes that wait for the prompt to close, so that they cannot scroll it away.
    held: Vec<String>,
    /// The last line, as it is on the screen.
    status: String,
    /// Of the last keystroke or the end of the last prompt.
    last_activity: Option<Instant>,
    /// A passphrase prompt closed under the user's hands, so keys up to Enter may be the rest of it.
    awaits_enter: bool,
}

impl Console<'_> {
    fn serve(&mut self) -> io::Result<End> {
        loop {
            self.redraw_status()?;
            let [signal, key, message] = self.wait()?;
            if signal || (key && !self.read_keys()?) {
                return Ok(End::Quit);
            }
            if message {
                let Ok(message) = self.broker.receive() else {
                    self.print(&self.style().note("The broker has ended; attaching to the next one", false))?;
                    return Ok(End::BrokerLeft);
                };
                self.show(message)?;
            }
        }
    }

    fn wait(&self) -> io::Result<[bool; 3]> {
        let sources = [self.terminal.signals.as_fd(), self.terminal.keyboard(), self.broker.as_fd()];
        let mut sources = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let timeout = self.prompt.as_ref().and_then(|_| Timespec::try_from(REDRAW).ok());
        retry_on_intr(|| poll(&mut sources, timeout.as_ref()))?;
        Ok(sources.map(|source| !source.revents().is_empty()))
    }

    /// Says whether to go on.
    fn read_keys(&mut self) -> io::Result<bool> {
        let mut buffer = Zeroizing::new([0; 1024]);
        // A terminal that has been closed gives an error or nothing.
        let length = self.terminal.read(&mut *buffer).unwrap_or(0);
        // The rest of a passphrase whose prompt has closed must not quit, and go on into the shell.
        let is_deliberate =
            self.last_activity.replace(Instant::now()).is_none_or(|last| last.elapsed() >= DEAD_TIME);
        let message = match (&buffer[..length], &mut self.prompt) {
            ([] | [CTRL_C | CTRL_D], _) => return Ok(false),
            (input, prompt) if self.awaits_enter => {
                self.awaits_enter = !input.iter().any(|byte| b"\r\n".contains(byte));
                prompt.iter_mut().for_each(|prompt| prompt.armed_at = Instant::now() + DEAD_TIME);
                None
            }
            (b"q", None) if is_deliberate => return Ok(false),
            (b"r", None) if is_deliberate => Some(FromConsole::Reset),
            (_, None) => None,
            (input, Some(prompt)) => prompt
                .press(input, Instant::now())
                .map(|answer| FromConsole::Answer { id: prompt.id, answer }),
        };
        if let Some(message) = message {
            // If the broker has gone, the next read says so.
            let _ = self.broker.send(&message);
            self.close_prompt()?;
        }
        Ok(true)
    }

    fn show(&mut self, message: ToConsole) -> io::Result<()> {
        match message {
            ToConsole::Welcome { host_socket } => self.print(&self.style().welcome(&host_socket))?,
            ToConsole::Ask { id, question, time_left } => {
                self.print(&self.style().question(&question))?;
                self.terminal.discard_input()?;
                self.prompt = Some(Prompt::new(id, question.wants, time_left, Instant::now()));
            }
            ToConsole::Close { id } if self.prompt.as_ref().is_some_and(|it| it.id == id) => {
                self.awaits_enter |= self.wants_passphrase();
                self.close_prompt()?
            }
            ToConsole::Close { .. } => {}
            ToConsole::Note { text, is_good } => {
                let note = self.style().note(&text, is_good);
                match self.prompt {
                    None => self.print(&note)?,
                    Some(_) if self.held.len() < MAX_HELD_NOTES => self.held.push(note),
                    Some(_) => {}
                }
            }
        }
        Ok(())
    }

    fn wants_passphrase(&self) -> bool {
        self.prompt.as_ref().is_some_and(|prompt| prompt.wants == Wants::Passphrase)
    }

    fn close_prompt(&mut self) -> io::Result<()> {
        self.prompt = None;
        self.last_activity = Some(Instant::now());
        let held = std::mem::take(&mut self.held);
        self.print(&held.concat())
    }

    fn print(&mut self, lines: &str) -> io::Result<()> {
        self.status.clear();
        self.terminal.write(&format!("{CLEAR_LINE}{lines}"))
    }

    fn redraw_status(&mut self) -> io::Result<()> {
        let style = self.style();
        let status = if self.awaits_enter {
            style.awaiting_enter()
        } else {
            style.status(self.prompt.as_ref(), Instant::now())
        };
        if status != self.status {
            self.print(&status)?;
            self.status = status;
        }
        Ok(())
    }

    fn style(&self) -> Style {
        Style { width: self.terminal.width(), has_color: self.has_color }
    }
}
