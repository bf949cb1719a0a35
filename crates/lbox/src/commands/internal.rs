//! The roles in which lbox starts itself.

use clap::Subcommand;
use lbox_base::Result;

use crate::context::Context;

#[derive(Debug, Subcommand)]
pub enum Role {
    Supervisor,
    Steward,
    Gateway,
    Broker,
    Init,
    Variables,
}

impl Role {
    pub fn run(&self) -> Result<()> {
        match self {
            Self::Supervisor => lbox_supervisor::process::run(),
            Self::Gateway => lbox_supervisor::gateway::run(),
            Self::Steward => crate::steward::run(),
            Self::Broker => super::ssh_agent::serve(&Context::new("/".into())?, Default::default()),
            Self::Init => lbox_runtime::init::run(),
            Self::Variables => crate::process::print_variables(),
        }
    }
}
