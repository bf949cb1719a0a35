//! Chooses the program that asks on the desktop, and runs it.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use zeroize::Zeroizing;

use super::{Answer, Denied, Ending, MINUTES, Question, TICK, Wants, Watch, askpass, pinentry};
use crate::desktop::{Desktop, find_program, passes_through};
use crate::{Places, lock, session};

const PINENTRIES: [&str; 5] =
    ["pinentry", "pinentry-gnome3", "pinentry-qt", "pinentry-gtk-2", "pinentry-gtk"];
const MAX_LINE: usize = 4096;
/// The longest pause between two dialogs, in which a second click or keystroke finds nothing to hit.
const MAX_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
enum Program {
    Pinentry(PathBuf),
    Askpass(PathBuf),
}

#[derive(Debug)]
pub struct Dialogs {
    places: Places,
    not_before: Mutex<Instant>,
}

impl Dialogs {
    pub fn new(places: Places) -> Self {
        Self { places, not_before: Mutex::new(Instant::now()) }
    }

    pub fn any(&self, project: Option<&Path>) -> bool {
        session::desktop(&self.places).is_some_and(|desktop| !programs_for(&desktop, project).is_empty())
    }

    pub(super) fn ask(&self, question: &Question, project: Option<&Path>, mut watch: Watch<'_>) -> Ending {
        let nobody = (Err(Denied::NobodyToAsk), None);
        let Some(desktop) = session::desktop(&self.places) else { return nobody };
        if question.wants == Wants::Passphrase {
            // If the box could close it, the rest of the typing would land in the box's next dialog.
            watch.connection = None;
        }
        let mut not_before = lock(&self.not_before);
        thread::sleep(not_before.saturating_duration_since(Instant::now()));
        if let Err(denied) = watch.check() {
            return (Err(denied), None);
        }

        let opened = Instant::now();
        let mut endings = programs_for(&desktop, project).into_iter().map(|program| {
            let (end, path) = match &program {
                Program::Pinentry(path) => (pinentry::ask(desktop.command(path), question, watch), path),
                Program::Askpass(path) => (askpass::ask(desktop.command(path), question, watch), path),
            };
            (end, Some(path.display().to_string()))
        });
        let ending = endings.find(|(end, _)| *end != Err(Denied::NobodyToAsk)).unwrap_or(nobody);
        // No hand was on its way to a dialog that was barely there.
        *not_before = Instant::now() + opened.elapsed().min(MAX_PAUSE);
        ending
    }
}

/// Leaves out a program that the box could rewrite to say yes.
fn programs_for(desktop: &Desktop, project: Option<&Path>) -> Vec<Program> {
    let is_safe = |path: &PathBuf| !project.is_some_and(|project| passes_through(path, project));
    programs(desktop, |name| find_program(name).filter(is_safe))
}

/// In the order in which to try them. Pinentry is first because its default answer can be made a denial.
fn programs(desktop: &Desktop, find: impl Fn(&str) -> Option<PathBuf>) -> Vec<Program> {
    let askpass = find(desktop.get("SSH_ASKPASS").unwrap_or("ssh-askpass")).map(Program::Askpass);
    let names = desktop.get("LBOX_PINENTRY").map_or(PINENTRIES.to_vec(), |chosen| vec![chosen]);
    let pinentries = names.into_iter().filter_map(&find).map(Program::Pinentry);
    match desktop.get("SSH_ASKPASS_REQUIRE").map(str::to_ascii_lowercase).as_deref() {
        Some("force") => askpass.into_iter().collect(),
        Some("prefer") => askpass.into_iter().chain(pinentries).collect(),
        Some("never") => pinentries.collect(),
        _ => pinentries.chain(askpass).collect(),
    }
}

/// The answers that a dialog with only a text field takes, besides "yes".
pub(super) fn other_words(timed: Option<&str>) -> String {
    let remember = timed.map(|scope| format!("Type \"remember\" to allow {scope} for {MINUTES} minutes.\n"));
    format!("{}Type \"mute\" to deny all its requests for {MINUTES} minutes.", remember.unwrap_or_default())
}

/// Like [`other_words`], for a decision.
pub(super) fn lasting_words() -> String {
    format!(
        "Type \"always\" to allow it from now on, or \"never\" to deny it from now on.\n{}",
        other_words(None)
    )
}

pub(super) fn typed_answer(word: &str) -> Answer {
    match word.trim().to_ascii_lowercase().as_str() {
        "yes" => Answer::Once,
        "remember" => Answer::Timed,
        "always" => Answer::Always,
        "never" => Answer::Never,
        "mute" => Answer::Mute,
        _ => Answer::Deny,
    }
}

/// A running dialog, which closes when this is dropped. One that does not work is [`Denied::NobodyToAsk`].
pub(super) struct Running<'a> {
    child: Child,
    guard: Option<Child>,
    watch: Watch<'a>,
}

impl<'a> Running<'a> {
    pub fn start(command: &mut Command, watch: Watch<'a>) -> Result<Self, Denied> {
        let child = command.spawn().map_err(|_| Denied::NobodyToAsk)?;
        Ok(Self { guard: guard(&child).ok(), child, watch })
    }

    pub fn write_line(&mut self, line: &str) -> Result<(), Denied> {
        let input = self.child.stdin.as_mut().ok_or(Denied::NobodyToAsk)?;
        input.write_all(format!("{line}\n").as_bytes()).map_err(|_| Denied::NobodyToAsk)
    }

    /// Empty at the end of the output. Unbuffered, so that no copy of a passphrase stays behind.
    pub fn read_line(&mut self) -> Result<Zeroizing<Vec<u8>>, Denied> {
        let output = self.child.stdout.as_mut().ok_or(Denied::NobodyToAsk)?;
        let tick = Timespec::try_from(TICK).unwrap_or_default();
        let mut line = Zeroizing::new(Vec::with_capacity(MAX_LINE));
        while line.len() < MAX_LINE {
            if !poll(&mut [PollFd::new(output, PollFlags::IN)], Some(&tick)).is_ok_and(|ready| ready > 0) {
                self.watch.check()?;
                continue;
            }
            let mut byte = [0];
            match output.read(&mut byte).map_err(|_| Denied::NobodyToAsk)? {
                0 => return Ok(line),
                _ if byte == *b"\n" => return Ok(line),
                _ => line.push(byte[0]),
            }
        }
        Err(Denied::NobodyToAsk)
    }

    pub fn succeeds(&mut self) -> Result<bool, Denied> {
        let mut pause = Duration::from_micros(100);
        loop {
            if let Some(status) = self.child.try_wait().map_err(|_| Denied::NobodyToAsk)? {
                return Ok(status.success());
            }
            self.watch.check()?;
            thread::sleep(pause);
            pause = (pause * 2).min(TICK);
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some(guard) = &mut self.guard {
            let _ = guard.kill();
            let _ = guard.wait();
        }
        if matches!(self.child.try_wait(), Ok(None)) {
            // The whole group, since the program is often a script around the one with the window.
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// Closes the dialog if the broker is killed, which it learns from the end of its input.
/// A parent-death signal would miss the window of a program that is a script.
fn guard(dialog: &Child) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"read -r _; kill -s KILL -- "-$1""#, "lbox-dialog-guard", &dialog.id().to_string()]);
    shell.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    lbox_sys::start_detached(&mut shell);
    shell.spawn()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ssh_askpass_require_orders_the_programs() {
        let (pinentry, askpass) = (|| Program::Pinentry("pin".into()), || Program::Askpass("ask".into()));
        for (require, expected) in [
            ("", vec![pinentry(), askpass()]),
            ("prefer", vec![askpass(), pinentry()]),
            ("force", vec![askpass()]),
            ("never", vec![pinentry()]),
        ] {
            let set = [
                ("DISPLAY", ":0"),
                ("SSH_ASKPASS", "ask"),
                ("LBOX_PINENTRY", "pin"),
                ("SSH_ASKPASS_REQUIRE", require),
            ];
            let variable = |name: &str| set.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
            let desktop = Desktop::from_variables(variable).unwrap();
            assert_eq!(programs(&desktop, |name| Some(name.into())), expected, "{require}");
        }
    }
}
