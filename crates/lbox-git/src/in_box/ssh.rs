//! Git's `core.sshCommand`: the image's `ssh`, with a name for the prompt and a reason for a refusal.

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use lbox_agent::in_box::Refusal;
use lbox_base::{Report, Result};

use super::arguments::getopt;
use super::error::Error;
use super::{FAILURE, agent, programs, render};

/// The options of `ssh` that take a value.
const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
const WATCH_INTERVAL: Duration = Duration::from_millis(200);

pub fn main(args: &[OsString]) -> Result<ExitCode> {
    // `core.sshCommand` outranks GIT_SSH, which the user would not expect of a setting they never made.
    let ssh = env::var_os("GIT_SSH").and_then(programs::find).or_else(|| programs::find("ssh"));
    let ssh = ssh.ok_or(Error::NeedsOpenSsh { task: "git over SSH", program: "ssh" })?;
    let earlier = agent::connect().ok().and_then(|agent| {
        if let Some((host, port)) = configured_destination(args).or_else(|| destination(args)) {
            // Without the hint the prompt is poorer, but the login works.
            let _ = agent.announce_destination(&host, port);
        }
        agent::last_refusal(&agent)
    });
    let variable = agent::socket().map(|socket| (agent::VARIABLE, socket));
    let (tell_end, end) = mpsc::channel();
    // After a refusal ssh may go on to ask for a password, so the reason cannot wait for its end.
    thread::scope(|scope| {
        scope.spawn(move || watch(earlier.as_ref(), &end).inspect(explain));
        let status = programs::run(Command::new(ssh).args(args).envs(variable));
        let _ = tell_end.send(matches!(status, Ok(FAILURE)));
        Ok(status?.into())
    })
}

/// Waits for the first refusal after `earlier`. `end` tells that ssh has ended, and whether it failed.
fn watch(earlier: Option<&Refusal>, end: &Receiver<bool>) -> Option<Refusal> {
    let new_refusal = || {
        let latest = agent::last_refusal(&agent::connect().ok()?);
        latest.filter(|latest| earlier.is_none_or(|earlier| earlier.id != latest.id))
    };
    loop {
        match end.recv_timeout(WATCH_INTERVAL) {
            Ok(true) => return new_refusal(),
            Ok(false) | Err(RecvTimeoutError::Disconnected) => return None,
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Some(refusal) = new_refusal() {
            return Some(refusal);
        }
    }
}

fn explain(refusal: &Refusal) {
    // The cursor may be behind ssh's own question.
    let start = if io::stderr().is_terminal() { "\n" } else { "" };
    let text = render(&Report::new(format!("the login was not signed: {}", refusal.reason)));
    let _ = io::stderr().write_all(format!("{start}{text}").as_bytes());
}

fn destination(args: &[OsString]) -> Option<(String, u16)> {
    let (options, operands) = getopt(args, WITH_VALUE)?;
    let port = options.iter().find(|(letter, _)| *letter == 'p');
    let port = port.map_or(Some(22), |(_, port)| port.to_str()?.parse().ok())?;
    Some((operands.first()?.to_str()?.rsplit('@').next()?.into(), port))
}

/// Where the user has a configuration in the box, the name may be an alias, and only `ssh` knows for what.
fn configured_destination(args: &[OsString]) -> Option<(String, u16)> {
    if !Path::new(&env::var_os("HOME")?).join(".ssh/config").exists() {
        return None;
    }
    let output =
        Command::new(programs::find("ssh")?).arg("-G").args(args).stdin(Stdio::null()).output().ok()?;
    let settings = String::from_utf8(output.stdout).ok()?;
    let setting = |name| settings.lines().find_map(|line| line.strip_prefix(name));
    match setting("hostkeyalias ") {
        Some(alias) => Some((alias.into(), 22)),
        None => Some((setting("hostname ")?.into(), setting("port ")?.parse().ok()?)),
    }
}
