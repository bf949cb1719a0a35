//! `lbox net`.

mod allow;
mod check;
mod lock;
mod log;
mod mode;
mod profiles;
mod scope;

use clap::Subcommand;
use lbox_base::Result;
use lbox_plan::NetList;

use crate::context::Context;

/// Decide what the box may reach
#[derive(Debug, Subcommand)]
pub enum Net {
    /// Open a destination, at once and from now on
    Allow(allow::Rules),
    /// Close a destination, whatever allows it, at once and from now on
    Deny(allow::Rules),
    Mode(mode::Mode),
    Lock(lock::Lock),
    Check(check::Check),
    Log(log::Log),
    Profiles(profiles::Profiles),
}

impl Net {
    pub fn failure_status(&self) -> u8 {
        if matches!(self, Self::Check(_)) { check::FAILED } else { 1 }
    }

    /// Gives the exit status.
    pub fn run(&self, context: &Context) -> Result<u8> {
        let outcome = match self {
            Self::Check(check) => return check.run(context),
            Self::Lock(lock) => lock.run(context),
            Self::Allow(rules) => rules.run(context, NetList::Allow),
            Self::Deny(rules) => rules.run(context, NetList::Deny),
            Self::Log(log) => log.run(context),
            Self::Mode(mode) => mode.run(context),
            Self::Profiles(profiles) => profiles.run(context),
        };
        outcome.map(|()| 0)
    }
}
