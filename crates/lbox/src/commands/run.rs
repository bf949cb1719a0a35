//! `lbox run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;
use lbox_base::Result;
use lbox_base::text::one_line;
use lbox_plan::{Desktop, Env, IGNORE_FILE, MaskLists, Project};
use lbox_supervisor::boxes::{BoxDir, Record};

use super::{exec, home};
use crate::context::{Context, has_config};
use crate::process::attach;
use crate::start::{Mode, ProjectFlags, Throwaway, read_project};
use crate::{output, watched};

/// Run one command in a throw-away box that sees only the current folder
///
/// The box has an empty home and a clean environment. Nothing in a devcontainer.json runs or is
/// granted, but its limits hold. The exit status is the command's: 126 if it cannot be run, 127 if it
/// is not found, and 125 if lbox itself fails.
#[derive(Debug, Args)]
pub struct Run {
    /// What the command may reach
    #[arg(long, value_name = "MODE")]
    net: Option<Mode>,
    /// Show the folder read-only
    #[arg(long)]
    read_only: bool,
    /// Use this image [default: `host`, the host's own programs]
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// Set a variable; a name alone passes the host's value
    #[arg(short, long, value_name = "NAME[=VALUE]", value_parser = exec::variable)]
    env: Vec<(String, String)>,
    /// Mount more, as SOURCE:TARGET[:ro] or as Docker's --mount takes it
    #[arg(long, value_name = "SPEC")]
    mount: Vec<String>,
    /// Give it servers of your desktop: wayland, pipewire, pulseaudio
    #[arg(long, value_name = "SERVER", value_delimiter = ',', value_parser = server)]
    desktop: Vec<Desktop>,
    /// Give it a device: `gpu`, or a path in /dev
    #[arg(long, value_name = "DEVICE")]
    device: Vec<String>,
    /// Use the home of this name, which persists; see `lbox home`
    #[arg(long, value_name = "NAME", value_parser = home::name)]
    home: Option<String>,
    /// Take the limits from this devcontainer.json
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Accept a folder that holds more than a project, such as your home
    #[arg(long)]
    trust: bool,
    /// The command and its arguments; put `--` before it
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(&self, context: &Context) -> Result<u8> {
        let throwaway = Throwaway::start(context, self.project(context)?, self.trust)?;
        let (remote, since) = (&throwaway.remote, SystemTime::now());
        let mut process = remote.process_as(&remote.plan().remote_user, Env::new(), &self.command);
        process.env.extend(self.env.iter().cloned());
        let exit = attach(remote, process);
        if !exit.as_ref().is_ok_and(|exit| exit.status() == 0) {
            crate::masks::tell_of_stops(&context.dirs);
            remote.explain_failure(since);
            if self.net.is_none() && remote.record.project.is_offline_run() {
                output::notice(
                    "the command had no network, as this project's box has none; --net changes that",
                );
            }
        }
        let dir = remote.dir.clone();
        drop(throwaway);
        watched::tell_of_run(&context.dirs, dir.id());
        Ok(exec::status(exit))
    }

    /// The project's box may have edited the configuration, so the one that it was made with counts.
    fn project(&self, context: &Context) -> Result<Project> {
        let nearest = BoxDir::nearest(&context.dirs, &context.here, context.label.as_deref())?;
        if let Some((dir, record)) = nearest.as_ref().filter(|_| !self.read_only) {
            warn_of_review(dir, record);
        }
        let made = nearest.map(|(_, record)| record.project);
        let folder = made.as_ref().map_or_else(|| folder_with_limits(context), |it| Ok(it.folder.clone()))?;
        let project = match made.filter(|_| self.config.is_none()) {
            Some(project) => project,
            None => {
                let flags = ProjectFlags { config: self.config.clone(), ..ProjectFlags::default() };
                read_project(&folder, &flags, None)?
            }
        };
        let run = lbox_plan::Run {
            folder: context.here.clone(),
            read_only: self.read_only,
            mounts: self.mount.clone(),
            desktop: self.desktop.clone(),
            devices: self.device.clone(),
            home: self.home.clone(),
        };
        let net = self.net.map(Into::into).or(project.net);
        Ok(Project { image: self.image.clone(), net, run: Some(run), ..project })
    }
}

fn server(name: &str) -> std::result::Result<Desktop, String> {
    let found = Desktop::ALL.into_iter().find(|(known, _)| *known == name).map(|(_, server)| server);
    found.ok_or_else(|| format!("use one of {}", Desktop::ALL.map(|(name, _)| name).join(", ")))
}

/// Whoever reviews one of a project's boxes may expect the same of a run.
fn warn_of_review(dir: &BoxDir, own: &Record) {
    let others = dir.others().unwrap_or_default();
    let mut records = [own].into_iter().chain(others.iter().map(|(_, record)| record));
    if let Some(Record { name, .. }) = records.find(|record| record.project.review) {
        output::notice(one_line(&format!(
            "the box {name} is in review mode, but a run writes to the real folder; --read-only prevents that"
        )));
    }
}

/// The folder of a project that has no box. Without a configuration, its list of hidden paths marks it.
fn folder_with_limits(context: &Context) -> Result<PathBuf> {
    let folder = context.project_folder()?;
    if has_config(&folder) {
        return Ok(folder);
    }
    // An earlier run may have deleted the list, but not lbox's copy.
    let has_list = |folder: &&Path| {
        folder.join(IGNORE_FILE).symlink_metadata().is_ok()
            || MaskLists::kept(&context.dirs, folder) != Ok(MaskLists::default())
    };
    Ok(context.up_to_repository().find(has_list).map_or(folder, Into::into))
}
