//! `lbox exec` and `lbox shell`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;
use lbox_base::Result;
use lbox_plan::{Env, MountSource};
use lbox_runtime::init::{Exit, Process, StartError};
use nix::sys::signal::{Signal, raise};

use crate::context::Context;
use crate::process::{Remote, attach};
use crate::{output, record, start};

/// The init knows each user's shell, and sets this variable. It is no login shell, because the probe
/// has read the login files already, and they would replace PATH.
const USERS_SHELL: &str = r#"exec "$SHELL""#;
/// A service's user often has `nologin` for a shell.
const ANY_SHELL: &str = r#"exec "$(command -v bash || echo /bin/sh)""#;

/// Run a command in the box, starting the box if it is stopped
///
/// The exit status is the command's: 126 if it cannot be run, 127 if it is not found, and 125 if
/// lbox itself fails.
#[derive(Debug, Args)]
pub struct Exec {
    #[command(flatten)]
    options: Options,
    /// The command and its arguments; put `--` before it
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// Start the remote user's shell in the box
#[derive(Debug, Args)]
pub struct Shell {
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, Args)]
struct Options {
    /// Run in this Compose service, as its user, with its variables and in its folder
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Run as this user instead of the remote user
    #[arg(short, long, value_name = "USER[:GROUP]")]
    user: Option<String>,
    /// Set a variable; a name alone passes the host's value
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Start in this folder of the box [default: the current folder's place there]
    #[arg(short, long, value_name = "DIR")]
    workdir: Option<PathBuf>,
}

impl Exec {
    pub fn run(&self, context: &Context) -> Result<u8> {
        self.options.run(context, "exec", |_| self.command.clone())
    }
}

impl Shell {
    pub fn run(&self, context: &Context) -> Result<u8> {
        self.options.run(context, "shell", |in_sibling| {
            ["/bin/sh", "-c", if in_sibling { ANY_SHELL } else { USERS_SHELL }].map(Into::into).into()
        })
    }
}

impl Options {
    /// `command` is told whether it is for a service other than the dev container.
    fn run(
        &self,
        context: &Context,
        origin: &str,
        command: impl FnOnce(bool) -> Vec<OsString>,
    ) -> Result<u8> {
        let (dir, record) = context.nearest_box()?;
        let sibling = record.sibling(self.service.as_deref())?;
        let mut remote = start::connect(context, (dir, record))?;
        let (since, argv) = (SystemTime::now(), command(sibling.is_some()));
        let mut process = match sibling {
            Some(service) => {
                let process = remote.enter(service, argv)?;
                Process { user: self.user.clone().unwrap_or(process.user), ..process }
            }
            None => self.in_dev_container(&mut remote, argv, &context.here)?,
        };
        process.env.extend(self.env.iter().cloned());
        process.directory.extend(&self.workdir);

        let event = record::command(origin, &process.argv, Some(&process.user), self.service.as_deref());
        record::note(&remote.dir, &event);
        let status = status(attach(&remote, process));
        if status != 0 {
            crate::masks::tell_of_stops(&context.dirs);
            remote.explain_failure(since);
        }
        Ok(status)
    }

    fn in_dev_container(&self, remote: &mut Remote, argv: Vec<OsString>, here: &Path) -> Result<Process> {
        let process = match self.user.as_deref().filter(|user| *user != remote.description.account.label()) {
            Some(user) => remote.process_as(user, Env::new(), argv),
            None => remote.process(argv)?,
        };
        Ok(Process { directory: place_in_box(remote, here), ..process })
    }
}

/// What lbox exits with. It does not return if the command died of Ctrl-C.
pub(super) fn status(exit: Result<Exit, StartError>) -> u8 {
    if let Ok(Exit::Signal(number)) = exit
        && i32::from(number) == Signal::SIGINT as i32
    {
        // A shell ends its script or loop on Ctrl-C only if the command died of that signal.
        let _ = raise(Signal::SIGINT);
    }
    exit.map(Exit::status).unwrap_or_else(|StartError { status, report }| {
        output::error(&report);
        status.clamp(125, 127)
    })
}

/// Where the box sees a folder of the project. The project's own folder is the workspace.
fn place_in_box(remote: &Remote, folder: &Path) -> PathBuf {
    let plan = remote.plan();
    let through_mount = plan.mounts.iter().find_map(|mount| match &mount.source {
        MountSource::Bind(source) if Path::new(&plan.workspace_folder).starts_with(&mount.target) => {
            Some(Path::new(&mount.target).join(folder.strip_prefix(source).ok()?))
        }
        _ => None,
    });
    through_mount
        .filter(|_| folder != remote.record.project.folder)
        .unwrap_or_else(|| plan.workspace_folder.clone().into())
}

pub(super) fn variable(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some(("", _)) => Err("the name is missing".into()),
        Some((name, value)) => Ok((name.into(), value.into())),
        None => env::var(text)
            .map(|value| (text.into(), value))
            .map_err(|_| format!("{text} is not set on the host")),
    }
}
