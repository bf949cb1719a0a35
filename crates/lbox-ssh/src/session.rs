//! A session channel: its variables and terminal, and then the one process that it runs.
//!
//! As with sshd, a process whose channel goes away loses its streams and its terminal, and is
//! otherwise left alone. Each leads a session of its own, so the server's end is not its end.

use std::env;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Weak};

use russh::server::{Handle, Msg};
use russh::{ChannelWriteHalf, Sig};
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::termios::Winsize;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};

use crate::host_key;
use crate::link::{Link, copy};
use crate::reader::READER;
use crate::terminal::{Master, Terminal};

const STDERR: Option<u32> = Some(1);
/// The signals that RFC 4254 names.
const SIGNALS: [(&str, Signal); 13] = [
    ("ABRT", Signal::ABORT),
    ("ALRM", Signal::ALARM),
    ("FPE", Signal::FPE),
    ("HUP", Signal::HUP),
    ("ILL", Signal::ILL),
    ("INT", Signal::INT),
    ("KILL", Signal::KILL),
    ("PIPE", Signal::PIPE),
    ("QUIT", Signal::QUIT),
    ("SEGV", Signal::SEGV),
    ("TERM", Signal::TERM),
    ("USR1", Signal::USR1),
    ("USR2", Signal::USR2),
];

pub enum Program<'a> {
    Shell,
    /// A command line for the shell.
    Line(&'a OsStr),
    /// A command of lbox's own.
    Own(&'a [&'a str]),
}

pub struct Session {
    /// These two go to the process when it starts.
    link: Option<Link>,
    terminal: Option<Terminal>,
    variables: Vec<(String, String)>,
    master: Weak<Master>,
    signals: Option<mpsc::UnboundedSender<Signal>>,
}

impl Session {
    pub fn new(link: Link) -> Self {
        Self { link: Some(link), terminal: None, variables: Vec::new(), master: Weak::new(), signals: None }
    }

    pub fn has_ended(&self) -> bool {
        self.link.is_none() && self.signals.as_ref().is_none_or(mpsc::UnboundedSender::is_closed)
    }

    pub fn set_variable(&mut self, name: &str, value: &str) -> io::Result<()> {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(ErrorKind::InvalidInput.into());
        }
        self.variables.push((name.into(), value.into()));
        Ok(())
    }

    pub fn use_terminal(&mut self, kind: &str, terminal: Terminal) -> io::Result<()> {
        if self.link.is_none() || self.terminal.is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.set_variable("TERM", kind)?;
        self.set_variable("SSH_TTY", &terminal.path)?;
        self.master = Arc::downgrade(&terminal.master);
        self.terminal = Some(terminal);
        Ok(())
    }

    pub fn resize(&self, size: Winsize) -> io::Result<()> {
        self.master.upgrade().ok_or(ErrorKind::NotFound)?.resize(size)
    }

    pub fn signal(&self, signal: &Sig) -> io::Result<()> {
        // russh shows the names only this way.
        let name = if let Sig::Custom(name) = signal { name.clone() } else { format!("{signal:?}") };
        let (_, signal) = SIGNALS.iter().find(|(known, _)| *known == name).ok_or(ErrorKind::InvalidInput)?;
        self.signals.as_ref().ok_or(ErrorKind::NotFound)?.send(*signal).map_err(io::Error::other)
    }

    /// A program that cannot start is reported as a shell would, since a refusal cannot say why.
    pub fn start(&mut self, program: Program<'_>, client: Handle) -> io::Result<()> {
        let link = self.link.take().ok_or(ErrorKind::AlreadyExists)?;
        let mut command = self.command(&program);
        let master =
            self.terminal.take().map(|terminal| terminal.attach(command.as_std_mut())).transpose()?;
        if master.is_none() {
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
            lbox_sys::start_detached(command.as_std_mut());
        }
        let (sender, signals) = mpsc::unbounded_channel();
        self.signals = Some(sender);
        match command.spawn() {
            Ok(child) => tokio::spawn(attend(child, master, link, signals, client)),
            Err(error) => {
                let message =
                    format!("lbox: cannot run {}: {error}\n", command.as_std().get_program().display());
                tokio::spawn(async move {
                    let _ = Box::pin(link.output.make_writer_ext(STDERR)).write_all(message.as_bytes()).await;
                    finish(&link.output, ExitStatus::from_raw(126 << 8), &client).await;
                })
            }
        };
        Ok(())
    }

    fn command(&self, program: &Program<'_>) -> Command {
        // No login shell: the variables of the login files are here already, and they would replace PATH.
        let shell = env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into());
        let argv = match program {
            Program::Shell => vec![&*shell],
            Program::Line(line) => vec![&*shell, "-c".as_ref(), line],
            Program::Own(argv) => argv.iter().map(OsStr::new).collect(),
        };
        let mut command = Command::new(argv[0]);
        command.args(&argv[1..]).env_remove(host_key::VARIABLE);
        command.env("SSH_CONNECTION", "127.0.0.1 0 127.0.0.1 22").envs(self.variables.iter().cloned());
        // A person starts in the workspace. Editors and scp count on starting at home.
        let is_person = matches!(program, Program::Shell) && self.terminal.is_some();
        if let Some(home) = env::var_os("HOME").filter(|home| !is_person && Path::new(home).is_dir()) {
            command.current_dir(home);
        }
        command
    }
}

/// Moves the process's bytes until it has ended and its output is sent, or the client closes the channel.
async fn attend(
    mut child: Child,
    master: Option<Arc<Master>>,
    Link { input, output, mut closed }: Link,
    mut signals: mpsc::UnboundedReceiver<Signal>,
    client: Handle,
) {
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    // Dropping `running` tells the relays that the process has ended.
    let (running, mut ended) = watch::channel(());
    let mut input_ended = ended.clone();
    let keyboard = master.as_ref().and_then(|master| master.keyboard().ok());
    // A task of its own, since what the client sent before it closed the channel must still arrive.
    tokio::spawn(async move {
        let write = async {
            match (keyboard, stdin) {
                (Some(keyboard), _) => input.write_to(keyboard).await,
                (_, Some(stdin)) => input.write_to(stdin).await,
                _ => {}
            }
        };
        tokio::select! { () = write => {}, _ = input_ended.changed() => {} }
    });
    let exit = tokio::spawn(async move {
        let _running = running;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        loop {
            tokio::select! {
                status = child.wait() => return status,
                Some(signal) = signals.recv() => drop(group.map(|group| kill_process_group(group, signal))),
            }
        }
    });
    let show = async {
        if let Some(master) = &master {
            master.show(output.make_writer(), &mut ended).await;
        } else if let Some((stdout, stderr)) = stdout.zip(stderr) {
            let wanted = async {
                tokio::select! { () = copy(stdout, output.make_writer()) => {}, () = READER.gone() => {} }
            };
            tokio::join!(wanted, copy(stderr, output.make_writer_ext(STDERR)));
        }
        let status = exit.await.ok().and_then(Result::ok).unwrap_or(ExitStatus::from_raw(255 << 8));
        finish(&output, status, &client).await;
    };
    tokio::select! { () = show => {}, _ = &mut closed => {} }
}

/// The status goes first, since a client may close the channel as soon as the output ends.
async fn finish(output: &ChannelWriteHalf<Msg>, status: ExitStatus, client: &Handle) {
    if let Some((name, _)) = SIGNALS.iter().find(|(_, signal)| Some(signal.as_raw()) == status.signal()) {
        let (signal, dumped) = (Sig::Custom((*name).into()), status.core_dumped());
        let _ = client.exit_signal_request(output.id(), signal, dumped, String::new(), String::new()).await;
    } else {
        let code = status.code().or(status.signal().map(|number| 128 + number)).unwrap_or(255);
        let _ = output.exit_status(code.cast_unsigned()).await;
    }
    let _ = output.eof().await;
    let _ = output.close().await;
}
