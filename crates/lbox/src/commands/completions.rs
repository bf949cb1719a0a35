//! `lbox completions`.

use clap::{Args, Command};
use clap_complete::Shell;
use lbox_base::Result;

use super::Cli;
use crate::output;

/// Print the script that makes a shell complete lbox's commands and flags
///
/// The packages install these already. Otherwise, add `source <(lbox completions bash)` to ~/.bashrc,
/// the same with `zsh` to ~/.zshrc after compinit, or `lbox completions fish | source` to config.fish.
#[derive(Debug, Args)]
pub struct Completions {
    /// The shell to write it for
    shell: Shell,
}

impl Completions {
    pub fn run(&self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut visible_commands(), "lbox", &mut script);
        output::to_stdout(&script)
    }
}

/// The generators would offer hidden commands too, and clap cannot take one away.
fn visible_commands() -> Command {
    let all = Cli::with_summaries();
    Command::new("lbox")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments().cloned())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
