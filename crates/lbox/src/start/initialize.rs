//! `initializeCommand`, the one command of a project that runs on the host.

use std::io;
use std::path::Path;
use std::process::{Child, Command};

use lbox_base::{Context, Report, Result};
use lbox_plan::Task;

use crate::output;

/// Runs the tasks in parallel, and waits for all of them.
pub fn run(tasks: &[Task], folder: &Path) -> Result<()> {
    if !tasks.is_empty() {
        output::step("Running initializeCommand on the host");
    }
    let start = |(program, arguments): (&String, &[String])| {
        let child = Command::new(program).args(arguments).current_dir(folder).stdout(io::stderr()).spawn();
        child.with_context(|| format!("cannot run {program}"))
    };
    let started: Vec<_> = tasks.iter().filter_map(|task| task.argv.split_first()).map(start).collect();
    let finish = |child: Result<Child>| match child?.wait().context("cannot wait for it")? {
        status if status.success() => Ok(()),
        status => Err(Report::new(status.to_string())),
    };
    let results: Vec<_> = started.into_iter().map(finish).collect();
    results.into_iter().collect::<Result<()>>().map_err(|report| {
        report.during("initializeCommand failed").or_hint("mend it, or start without it: --without-grants")
    })
}
