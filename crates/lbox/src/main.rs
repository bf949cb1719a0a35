//! The `lbox` binary: the command line, and every hidden role behind `lbox internal`.

mod browser;
mod commands;
mod context;
mod editor;
mod images;
mod output;
mod owner;
mod process;
mod start;

use std::process::ExitCode;

use clap::Parser;
use commands::{Cli, OWN_FAILURE};

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && commands::asks_for_exec(std::env::args_os()) => {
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
