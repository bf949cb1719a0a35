//! Runs the user's command that prints a secret, unless a box could decide what that command does.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use lbox_base::{Context, Report, Result};

use super::Value;
use crate::context::reach::Reach;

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
    let outcome = value_from(&mut child, program, PATIENCE);
    let _ = child.kill();
    let _ = child.wait();
    outcome
}

/// The time limit covers the program's end too, which may come long after that of its output.
fn value_from(child: &mut Child, program: &str, patience: Duration) -> Result<Value> {
    let deadline = Instant::now() + patience;
    let late = || Report::new(format!("{program} did not finish in {} seconds", patience.as_secs()));
    let (sender, receiver) = mpsc::channel();
    if let Some(stdout) = child.stdout.take() {
        thread::spawn(move || sender.send(Value::read(stdout)));
    }
    let value = receiver.recv_timeout(patience).map_err(|_| late())?;
    while Instant::now() < deadline {
        match child.try_wait().with_context(|| format!("cannot wait for {program}"))? {
            Some(status) if status.success() => return value,
            Some(status) => return Err(Report::new(format!("{program} failed ({status})"))),
            None => thread::sleep(Duration::from_millis(1)),
        }
    }
    Err(late())
}

/// Arguments count too: they may be a script, or a line for a shell that names one.
fn refuse_reachable(program: &str, arguments: &[String], reach: &Reach) -> Result<()> {
    let pieces = arguments.iter().flat_map(|word| word.split(|it: char| " \t\n=;|&<>()'\"`".contains(it)));
    let words = arguments.iter().map(String::as_str).chain(pieces).map(as_path);
    let files = words.filter(|path| path.ancestors().any(|it| it != "/" && it.exists()));
    // A relative program counts as within reach.
    let mut paths = program.contains('/').then(|| PathBuf::from(program)).into_iter().chain(files);
    match paths.find(|path| reach.includes(path)) {
        Some(path) => Err(Report::new(format!("a box could write to {}", path.display()))
            .or_hint("keep what the command runs outside your projects, and name it by its whole path")),
        None => Ok(()),
    }
}

/// What a word would name in `/`, also to a shell.
fn as_path(word: &str) -> PathBuf {
    let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home));
    in_home
        .zip(env::var_os("HOME"))
        .map_or(Path::new("/").join(word), |(rest, home)| Path::new(&home).join(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_closes_its_output_and_stays_is_given_up_on() {
        let script = "echo open-sesame; exec cat >/dev/null";
        let mut child = Command::new("sh")
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let outcome = value_from(&mut child, "sh", Duration::from_millis(100));
        // Waiting closes its input, which ends it.
        child.wait().unwrap();
        assert!(outcome.unwrap_err().message.contains("did not finish"));
    }
}
