//! The roles in which lbox starts itself.

use clap::Subcommand;
use lbox_base::Result;

#[derive(Debug, Subcommand)]
pub enum Role {
    Supervisor,
    Gateway,
    Init,
    Variables,
}

impl Role {
    pub fn run(&self) -> Result<()> {
        match self {
            Self::Supervisor => lbox_supervisor::process::run(),
            Self::Gateway => lbox_supervisor::gateway::run(),
            Self::Init => lbox_runtime::init::run(),
            Self::Variables => crate::process::print_variables(),
        }
    }
}
