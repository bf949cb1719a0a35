//! Runs the user's command that prints a secret, unless a box could decide what that command does.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use lbox_base::{Context, Report, Result};

use super::Value;
use crate::reach::Reach;

/// Long enough to unlock a password manager.
const PATIENCE: Duration = Duration::from_secs(120);

/// Splits a command line into words. No shell is involved.
pub fn parse(line: &str) -> Result<Vec<String>> {
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let words =
        words.ok_or_else(|| Report::new("the command is empty, or has a quote that is not closed"))?;
    if words.iter().any(|word| matches!(word.as_str(), "|" | "||" | "&&" | ";" | "<" | ">")) {
        return Err(Report::new("the command is not run by a shell").or_hint("write it as \"sh -c '...'\""));
    }
    Ok(words)
}

pub fn run(argv: &[String], reach: &Reach) -> Result<Value> {
    let (program, arguments) = argv.split_first().ok_or_else(|| Report::new("the command is empty"))?;
    refuse_reachable(program, arguments, reach)?;
    let path = reach.search_path(&[program]);
    let found = env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
    let found = found.filter(|file| file.is_absolute()).ok_or_else(|| {
        Report::new(format!("there is no program {program} outside the folders that boxes can write"))
            .or_hint("install it outside your projects")
    })?;

    let mut command = Command::new(found);
    // Not the project's folder, where many tools would load what they find.
    command.args(arguments).current_dir("/").env("PWD", "/").env("PATH", path);
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot run {program}"))?;
    let (sender, receiver) = mpsc::channel();
    if let Some(stdout) = child.stdout.take() {
        std::thread::spawn(move || sender.send(Value::read(stdout)));
    }
    let printed = receiver.recv_timeout(PATIENCE);
    if printed.is_err() {
        let _ = child.kill();
    }
    let status = child.wait().with_context(|| format!("cannot wait for {program}"))?;
    match printed {
        Ok(value) if status.success() => value,
        Ok(_) => Err(Report::new(format!("{program} failed ({status})"))),
        Err(_) => Err(Report::new(format!("{program} did not finish in {} seconds", PATIENCE.as_secs()))),
    }
}

/// Arguments count too: they may be a script, or a line for a shell that names one.
fn refuse_reachable(program: &str, arguments: &[String], reach: &Reach) -> Result<()> {
    let pieces = arguments.iter().flat_map(|word| word.split(|it: char| " \t\n=;|&<>()'\"`".contains(it)));
    let words = arguments.iter().map(String::as_str).chain(pieces).map(|word| Path::new("/").join(word));
    let files = words.filter(|path| path.ancestors().any(|it| it != "/" && it.exists()));
    // A relative program counts as within reach.
    let mut paths = program.contains('/').then(|| PathBuf::from(program)).into_iter().chain(files);
    match paths.find(|path| reach.includes(path)) {
        Some(path) => Err(Report::new(format!("a box could write to {}", path.display()))
            .or_hint("keep what the command runs outside your projects, and name it by its whole path")),
        None => Ok(()),
    }
}
