//! The host's browser.

pub mod open_url;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use lbox_base::{Context, Report, Result};
use lbox_plan::EditorSettings;

use crate::context::reach::Reach;

/// The command from the settings, else `BROWSER`, else `xdg-open`. It is never empty.
pub fn command(settings: &EditorSettings) -> Vec<String> {
    let chosen =
        settings.browser.clone().or_else(|| env::var("BROWSER").ok()).and_then(|line| shlex::split(&line));
    chosen.filter(|words| !words.is_empty()).unwrap_or_else(|| vec!["xdg-open".into()])
}

/// The browser's program and arguments, which no box must be able to choose.
pub fn find(settings: &EditorSettings, reach: &Reach) -> Result<(PathBuf, Vec<String>)> {
    let mut arguments = command(settings);
    let name = arguments.remove(0);
    let path = reach.search_path(&[&name]);
    let mut places = env::split_paths(&path).chain(["/usr/bin".into()]).map(|folder| folder.join(&name));
    let program = places.find(|program| program.is_file()).ok_or_else(|| {
        Report::new(format!("the host has no {name}"))
            .or_hint("open the URL yourself, or set `editor.browser` in config.toml")
    })?;
    reach.refuse(Some(&program))?;
    Ok((program, arguments))
}

pub fn open(settings: &EditorSettings, reach: &Reach, url: &str) -> Result<()> {
    let (program, arguments) = find(settings, reach)?;
    let mut command = Command::new(&program);
    // `xdg-open` is a script, and looks for many more programs.
    command.args(arguments).arg(url).env("PATH", reach.search_path(&[])).current_dir("/");
    lbox_sys::start_detached(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
    let mut browser = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;

    // A browser may run for days, so only a quick failure is noticed.
    thread::sleep(Duration::from_millis(200));
    match browser.try_wait() {
        Ok(Some(status)) if !status.success() => {
            Err(Report::new(format!("{} could not open a browser", program.display())))
        }
        _ => Ok(()),
    }
}
