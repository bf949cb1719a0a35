//! Git's `core.sshCommand`: the image's `ssh`, with a name for the prompt and a reason for a refusal.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use lbox_base::{Report, Result};

use super::arguments::getopt;
use super::error::Error;
use super::{FAILURE, agent, programs};

/// The options of `ssh` that take a value.
const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";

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
    let status = programs::run(Command::new(ssh).args(args).envs(variable))?;
    if status == FAILURE
        && let Some(refusal) = agent::connect().ok().as_ref().and_then(agent::last_refusal)
        && earlier.is_none_or(|earlier| earlier.id != refusal.id)
    {
        return Err(Report::new(format!("the login was not signed: {}", refusal.reason)));
    }
    Ok(status.into())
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
