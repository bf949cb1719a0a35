//! `lbox net`.

mod allow;
mod mode;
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
}

impl Net {
    pub fn run(&self, context: &Context) -> Result<()> {
        match self {
            Self::Allow(rules) => rules.run(context, NetList::Allow),
            Self::Deny(rules) => rules.run(context, NetList::Deny),
            Self::Mode(mode) => mode.run(context),
        }
    }
}
