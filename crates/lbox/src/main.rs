//! The `lbox` binary: the command line, and every hidden role behind `lbox internal`.

mod agent;
mod browser;
mod build;
mod commands;
mod commits;
mod context;
mod docker;
mod editor;
mod engine;
mod gc;
mod images;
mod masks;
mod output;
mod process;
mod record;
mod review;
mod secrets;
mod ssh;
mod start;
mod status;
mod steward;
mod watched;

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;

use commands::{Cli, OWN_FAILURE};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    if let Some(status) = arguments.split_first().and_then(|(name, rest)| play(name, rest)) {
        return status;
    }
    let cli = match Cli::read(&arguments) {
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

/// This binary also goes by other names: in a box, those of the tools that lbox stands in for.
fn play(name: &OsStr, rest: &[OsString]) -> Option<ExitCode> {
    lbox_git::in_box::main(name, rest)
        .or_else(|| lbox_engine::play(name, rest))
        .or_else(|| browser::open_url::play(name, rest))
        .or_else(|| docker::play(name, rest))
}
