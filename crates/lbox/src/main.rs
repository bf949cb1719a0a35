//! The `lbox` binary: the command line, and every hidden role behind `lbox internal`.

mod agent;
mod browser;
mod commands;
mod context;
mod editor;
mod engine;
mod images;
mod output;
mod owner;
mod passphrase;
mod process;
mod reach;
mod start;
mod steward;

use std::process::ExitCode;

use clap::Parser;
use commands::{Cli, OWN_FAILURE};

fn main() -> ExitCode {
    // In a box, this binary also goes by the names of git's helpers and of container tools.
    let arguments: Vec<_> = std::env::args_os().collect();
    if let Some(status) = arguments
        .split_first()
        .and_then(|(name, rest)| lbox_git::in_box::main(name, rest).or_else(|| lbox_engine::play(name, rest)))
    {
        return status;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && commands::asks_for_exec(arguments.into_iter()) => {
            let _ = error.print();
            return OWN_FAILURE.into();
        }
        Err(error) => error.exit(),
    };
    let failure = cli.failure_status();
    ExitCode::from(cli.run().unwrap_or_else(|report| {
        output::error(&report);
        failure
    }))
}
