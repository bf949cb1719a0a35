//! Stands in for lbox's binary in this crate's tests. Under its own name, `stand_in PROJECT` prints the git
//! configuration that a box of that project would get.
#![allow(clippy::print_stdout, clippy::print_stderr)]

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use lbox_git::{Options, Setup, in_box};

fn main() -> ExitCode {
    let args: Vec<OsString> = env::args_os().collect();
    if let Some(status) = in_box::main(&args[0], &args[1..]) {
        return status;
    }
    let (Some(home), Some(project)) = (env::home_dir(), args.get(1)) else { return ExitCode::FAILURE };
    let setup = Setup::gather(&home, Path::new(project), Options { agent: true });
    print!("{}", setup.gitconfig);
    setup.notices.iter().for_each(|notice| eprintln!("{notice}"));
    if setup.notices.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
