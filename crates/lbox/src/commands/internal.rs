//! The roles in which lbox starts itself.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Subcommand;
use lbox_base::{Channel, Context as _, Report, Result};
use lbox_engine::client::Client;
use lbox_runtime::init::BINARY;
use lbox_supervisor::Running;

use crate::context::Context;
use crate::{engine, output};

#[derive(Debug, Subcommand)]
pub enum Role {
    Supervisor,
    Steward {
        /// The box's label, which for a run is no valid `--name`
        of: Option<String>,
    },
    Gateway,
    /// Serves a box's view of a git folder
    Guard,
    /// Hides new matches from a box in review mode
    Veil,
    Broker,
    /// Carries one connection of a box to a server of the desktop
    Relay,
    /// Writes down what the gateway of a build tells on standard input
    Record {
        path: PathBuf,
    },
    /// Prints where a project's Podman comes from, for its steward
    FindEngine {
        project: PathBuf,
    },
    /// Mounts a client in a project's box, for its steward
    SupplyClient {
        project: PathBuf,
        client: String,
    },
    /// Mounts /proc and /sys where libcontainer cannot
    Mount {
        root: PathBuf,
    },
    Init,
    Variables,
    Engine {
        #[arg(long)]
        idle: u64,
        #[arg(long)]
        again: bool,
    },
    StopContainers,
    SshServer,
    SftpServer,
}

impl Role {
    pub fn run(&self, label: Option<String>) -> Result<()> {
        let context = || Context::new("/".into()).map(|context| context.labelled(label));
        // These last as long as their box. The supervisor, the gateway and the init see to it themselves.
        if matches!(self, Self::Steward { .. } | Self::Guard | Self::Veil) {
            lbox_sys::shed_memory_soon();
        }
        match self {
            Self::Supervisor => lbox_supervisor::process::run(),
            Self::Steward { of } => crate::steward::run(context()?.labelled(of.clone())),
            Self::Gateway => lbox_supervisor::gateway::run(),
            Self::Guard => lbox_workspace::guard::run(),
            Self::Veil => lbox_workspace::masks::Veil::run(),
            Self::Record { path } => {
                let gateway = OwnedFd::from(Channel::from_stdin().context("there is no gateway")?);
                lbox_audit::serve_gateway(&gateway.into(), path, true, output::error);
                Ok(())
            }
            Self::Relay => crate::steward::desktop::relay(&context()?),
            Self::Broker => super::ssh_agent::serve(&context()?, Default::default()),
            Self::FindEngine { project } => {
                let context = context()?;
                output::json(
                    &engine::settings(&context, project)
                        .and_then(|settings| engine::source(&context, project, &settings)),
                )
            }
            Self::SupplyClient { project, client } => supply_client(&context()?, project, client),
            Self::Mount { root } => lbox_runtime::container::mount_kernel_filesystems(root),
            Self::StopContainers => lbox_engine::keeper::stop_containers(),
            Self::SshServer => lbox_ssh::serve(&[BINARY, "internal", "sftp-server"]),
            Self::SftpServer => {
                lbox_ssh::sftp::serve(io::stdin().lock(), io::stdout().lock()).context("SFTP failed")
            }
            Self::Init => lbox_runtime::init::run(),
            Self::Variables => crate::process::print_variables(),
            Self::Engine { idle, again } => lbox_engine::keeper::run(Duration::from_secs(*idle), *again),
        }
    }
}

fn supply_client(context: &Context, project: &Path, name: &str) -> Result<()> {
    let client = Client::named(name).ok_or_else(|| Report::new(format!("there is no client {name:?}")))?;
    let settings = engine::settings(context, project)?;
    // A client is of no use without an engine, and here the user sees any download or error.
    engine::source(context, project, &settings)?;
    let _lease = context.lease()?;
    let tool = engine::client(context, &settings, client)?;
    Running::find(&context.box_dir(project))?.map_or(Ok(()), |running| running.mount(tool))
}
