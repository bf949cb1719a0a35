//! The host's browser.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use lbox_base::{Context, Report, Result};
use lbox_plan::EditorSettings;

/// The command from the settings, else `BROWSER`, else `xdg-open`. It is never empty.
pub fn command(settings: &EditorSettings) -> Vec<String> {
    let chosen =
        settings.browser.clone().or_else(|| env::var("BROWSER").ok()).and_then(|line| shlex::split(&line));
    chosen.filter(|words| !words.is_empty()).unwrap_or_else(|| vec!["xdg-open".into()])
}

pub fn open(settings: &EditorSettings, url: &str) -> Result<()> {
    let words = command(settings);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).arg(url).current_dir("/");
    lbox_sys::start_detached(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
    let mut browser = command.spawn().with_context(|| format!("cannot run {}", words[0]))?;

    // A browser may run for days, so only a quick failure is noticed.
    thread::sleep(Duration::from_millis(200));
    match browser.try_wait() {
        Ok(Some(status)) if !status.success() => {
            Err(Report::new(format!("{} could not open a browser", words[0])))
        }
        _ => Ok(()),
    }
}
