//! `lbox home`.

use clap::Subcommand;
use lbox_base::Result;
use lbox_base::text::one_line;
use lbox_supervisor::boxes::Homes;

use crate::context::Context;
use crate::output;

const MAX_NAME: usize = 64;

/// Manage the homes that `lbox run --home` keeps
#[derive(Debug, Subcommand)]
pub enum Home {
    /// List them
    Ls {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete one, with all its files
    Rm { name: String },
}

impl Home {
    pub fn run(&self, context: &Context) -> Result<()> {
        let homes = Homes(&context.dirs);
        match self {
            Self::Ls { json: true } => output::json(&homes.names()?),
            Self::Ls { .. } => homes.names()?.iter().try_for_each(|name| output::line(one_line(name))),
            Self::Rm { name } => {
                homes.remove(name).map(|()| output::step(format!("Removed the home {name}")))
            }
        }
    }
}

pub fn name(text: &str) -> Result<String, String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_plain && text.len() <= MAX_NAME && text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(text.into());
    }
    Err(format!("use up to {MAX_NAME} letters, digits, `-`, `_` and `.`, and start with a letter or digit"))
}
