//! The command line, with a file for each command.

mod adopt;
pub mod apply;
mod audit;
mod build;
mod completions;
mod config;
mod diff;
mod discard;
mod docker;
mod doctor;
mod exec;
mod gc;
mod home;
mod images;
mod init;
mod internal;
mod keys;
mod logs;
mod ls;
mod man_pages;
mod net;
mod open;
mod ports;
mod pull;
mod rebuild;
mod reclaim;
mod rm;
mod run;
mod secret;
mod ssh;
mod ssh_agent;
mod ssh_config;
mod stats;
mod status;
mod stop;
mod trust;
mod up;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser, Subcommand};
use lbox_base::{Context as _, Report, Result};
use lbox_runtime::init::BINARY;

use crate::context::{self, Context, label, owner};
use crate::{agent, masks, watched};

/// What `exec`, `shell` and `run` exit with when lbox itself fails, as Docker does.
pub const OWN_FAILURE: u8 = 125;

/// Runs a project's devcontainer.json in a rootless, contained box
#[derive(Debug, Parser)]
#[command(name = "lbox", version, max_term_width = 100)]
pub struct Cli {
    /// Act as if started in this folder
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 100)]
    directory: Option<PathBuf>,
    /// Which of the project's boxes, if it is to have several [env: LBOX_NAME]
    #[arg(long = "name", value_name = "NAME", global = true, display_order = 100, value_parser = label::parse)]
    // clap would give it the value of any command's argument that has the same field name.
    box_label: Option<String>,
    #[command(subcommand)]
    command: Command,
}

// Only the chosen command's arguments are built, which saves every process of a box time and memory.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command {
    Open(open::Open),
    Up(up::Up),
    Exec(exec::Exec),
    Shell(exec::Shell),
    Run(run::Run),
    #[command(subcommand)]
    Home(home::Home),
    Diff(diff::Diff),
    Apply(apply::Apply),
    Discard(discard::Discard),
    Ls(ls::Ls),
    Status(status::Status),
    Stats(stats::Stats),
    Stop(stop::Stop),
    Rm(rm::Rm),
    Rebuild(rebuild::Rebuild),
    Adopt(adopt::Adopt),
    Build(build::Build),
    Logs(logs::Logs),
    Ports(ports::Ports),
    Reclaim(reclaim::Reclaim),
    Pull(pull::Pull),
    Images(images::Images),
    Gc(gc::Gc),
    Config(config::Config),
    Init(init::Init),
    Trust(trust::Trust),
    #[command(subcommand)]
    Net(net::Net),
    #[command(subcommand)]
    Secret(secret::Secret),
    SshAgent(ssh_agent::SshAgent),
    Keys(keys::Keys),
    Ssh(ssh::Ssh),
    SshConfig(ssh_config::SshConfig),
    Docker(docker::Docker),
    Audit(audit::Audit),
    Doctor(doctor::Doctor),
    Completions(completions::Completions),
    ManPages(man_pages::ManPages),
    #[command(subcommand, hide = true)]
    Internal(internal::Role),
}

/// Whether arguments that could not be parsed were meant for `exec`, `shell` or `run`.
pub fn asks_for_exec(arguments: impl Iterator<Item = OsString>) -> bool {
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(arguments);
    matches.is_ok_and(|matches| matches!(matches.subcommand_name(), Some("exec" | "shell" | "run")))
}

impl Cli {
    /// An error may be a request for help.
    pub fn read(arguments: &[OsString]) -> std::result::Result<Self, clap::Error> {
        Self::try_parse_from(arguments)
            .map_err(|brief| Self::with_summaries().try_get_matches_from(arguments).err().unwrap_or(brief))
    }

    /// For whatever lists the commands. A summary is otherwise built only along with its command's arguments.
    fn with_summaries() -> clap::Command {
        Self::command().mut_subcommands(|command| {
            let mut built = command.clone();
            built.build();
            command.about(built.get_about().cloned().unwrap_or_default())
        })
    }

    pub fn failure_status(&self) -> u8 {
        match &self.command {
            Command::Exec(_) | Command::Shell(_) | Command::Run(_) => OWN_FAILURE,
            Command::Net(net) => net.failure_status(),
            _ => 1,
        }
    }

    /// Gives the exit status.
    pub fn run(self) -> Result<u8> {
        let done = |()| 0;
        let label = || self.box_label.clone().map_or_else(label::from_variable, |label| Ok(Some(label)));
        // Editors run these two, and would hide the news.
        let is_seen = !matches!(self.command, Command::Ssh(_) | Command::Docker(_));
        let tell = |context: &Context| {
            if is_seen {
                masks::tell_of_stops(&context.dirs);
                watched::tell_all(&context.dirs);
            }
        };
        // What needs no project still works in a folder that has been deleted.
        let anywhere = || match (&self.directory, env::current_dir()) {
            (None, Err(_)) => Context::new("/".into()),
            _ => Ok(enter(self.directory.as_deref(), None).inspect(tell)?.labelled(label()?)),
        };
        let enter = |project: Option<&Path>| -> Result<Context> {
            let typed =
                context::as_typed(&self.directory.as_deref().into_iter().chain(project).collect::<PathBuf>());
            let context = enter(self.directory.as_deref(), project).inspect(tell)?.labelled(label()?);
            context.refuse_planted_link(&typed).map(|()| context)
        };
        let by_name = |name: &Option<String>| if name.is_some() { anywhere() } else { enter(None) };
        match &self.command {
            Command::Internal(role) => role.run(self.box_label.clone()).map(done),
            Command::Status(status) if is_in_box() => status.run_in_box().map(done),
            Command::Completions(completions) => completions.run().map(done),
            Command::ManPages(pages) => pages.run(self.directory.as_deref()).map(done),
            _ if is_in_box() => Err(Report::new("this command belongs on the host, and this is a box")
                .or_hint("ask the user to run it on the host; in a box, only `lbox status` works")),
            Command::Open(open) => open.run(&enter(open.start.dir.as_deref())?).map(done),
            Command::Up(up) => up.run(&enter(up.start.dir.as_deref())?).map(done),
            Command::Exec(exec) => exec.run(&enter(None)?),
            Command::Shell(shell) => shell.run(&enter(None)?),
            Command::Run(run) => run.run(&enter(None)?),
            Command::Home(home) => home.run(&anywhere()?).map(done),
            Command::Diff(diff) => diff.run(&enter(None)?).map(done),
            Command::Apply(apply) => apply.run(&enter(None)?).map(done),
            Command::Discard(discard) => discard.run(&enter(None)?).map(done),
            Command::Ls(ls) => ls.run(&anywhere()?).map(done),
            Command::Status(status) => status.run(&enter(None)?).map(done),
            Command::Stats(stats) => stats.run(&anywhere()?).map(done),
            Command::Stop(stop) => stop.run(&by_name(&stop.name)?).map(done),
            Command::Rm(rm) => rm.run(&by_name(&rm.name)?).map(done),
            Command::Rebuild(rebuild) => rebuild.run(&enter(rebuild.start.dir.as_deref())?).map(done),
            Command::Adopt(adopt) => adopt.run(&enter(None)?).map(done),
            Command::Build(build) => build.run(&enter(build.start.dir.as_deref())?).map(done),
            Command::Logs(logs) => logs.run(&by_name(&logs.name)?).map(done),
            Command::Ports(ports) => ports.run(&enter(None)?).map(done),
            Command::Reclaim(reclaim) => reclaim.run(&enter(None)?).map(done),
            Command::Pull(pull) => pull.run(&anywhere()?).map(done),
            Command::Images(images) => images.run(&anywhere()?).map(done),
            Command::Gc(gc) => gc.run(&anywhere()?).map(done),
            Command::Config(config) => config.run(&enter(config.dir.as_deref())?).map(done),
            Command::Init(init) => init.run(&enter(None)?).map(done),
            Command::Trust(trust) => trust.run(&enter(None)?).map(done),
            Command::Net(net) => net.run(&enter(None)?),
            Command::Secret(secret) => secret.run(&enter(None)?).map(done),
            Command::SshAgent(agent) => agent.run(&anywhere()?).map(done),
            Command::Keys(keys) => keys.run(&enter(None)?).map(done),
            Command::Ssh(ssh) => ssh.run(&by_name(&ssh.name)?),
            Command::SshConfig(config) => config.run(&by_name(&config.name)?).map(done),
            Command::Docker(docker) => docker.run(&anywhere()?),
            Command::Audit(audit) => audit.run(&by_name(&audit.name)?).map(done),
            Command::Doctor(doctor) if doctor.apparmor_profile => {
                doctor::Doctor::print_apparmor_profile().map(done)
            }
            Command::Doctor(doctor) => doctor.run(&anywhere()?),
        }
    }
}

/// Only a courtesy: a box can reach nothing that the other commands would act on.
fn is_in_box() -> bool {
    // The kernel adds the word once an upgrade has replaced the host's file.
    env::current_exe().is_ok_and(|path| path.to_string_lossy().trim_end_matches(" (deleted)") == BINARY)
}

/// Goes where `-C` says, and becomes the owner of the folder that the command is about.
fn enter(directory: Option<&Path>, project: Option<&Path>) -> Result<Context> {
    let here = context::folder(directory.unwrap_or(Path::new(".")))?;
    owner::act_as_owner_of(
        &project.map_or(Ok(here.clone()), |project| context::folder(&here.join(project)))?,
    )?;
    if directory.is_some() {
        env::set_current_dir(&here).with_context(|| format!("cannot enter {}", here.display()))?;
    }
    Context::new(here).inspect(agent::remember_session)
}
