//! The Docker-compatible shim that Dev Containers attaches through: `lbox docker`, or `lbox-docker`.
//!
//! It shows boxes as containers, and never makes or removes one: that takes grants, which need a person.

mod answer;
mod call;
mod container;
mod events;
mod exec;
mod filter;
mod inspect;
mod metadata;
mod program;
mod shapes;
mod system;
mod template;
mod unknown;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use answer::Answer;
pub use call::Call;
use clap::Parser;
use clap::error::ErrorKind;
use lbox_base::{Report, Result};
pub use program::program;

use crate::commands::OWN_FAILURE;
use crate::context::Context;
use crate::output;

/// Plays `lbox-docker`, if that is what `argv[0]` names. Editors call it every second, so it skips
/// lbox's own command line, and leaves the broker's idea of the user's session alone.
pub fn play(name: &OsStr, words: &[OsString]) -> Option<ExitCode> {
    (Path::new(name).file_name()? == program::NAME).then(|| {
        let outcome = Context::new("/".into()).and_then(|context| run(&context, words));
        outcome.inspect_err(output::error).unwrap_or(1).into()
    })
}

/// Gives the exit status.
pub fn run(context: &Context, words: &[OsString]) -> Result<u8> {
    match Call::try_parse_from(words) {
        Ok(Call { verb: Some(verb), version: false, .. }) => Answer { context, words }.to(&verb),
        Ok(_) => output::line(system::version_line()).map(|()| 0),
        Err(help) if is_help(&help) => output::line(help.to_string().trim_end()).map(|()| 0),
        Err(_) if call::manages(words) => Err(Report::new(
            "lbox's Docker shim only attaches to boxes: it makes and removes no containers or images",
        )
        .or_hint(
            "instead of \"Reopen in Container\", run `lbox open --editor code` in the project's folder",
        )),
        Err(error) => {
            let error = error.to_string();
            let why: Vec<_> = error.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
            output::error(&unknown::report(
                &context.dirs,
                words,
                why.join(" ").trim_start_matches("error: "),
            ));
            Ok(OWN_FAILURE)
        }
    }
}

fn is_help(error: &clap::Error) -> bool {
    matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand)
}
