//! What happens in a box when a desktop editor attaches: settings, extensions and `postAttachCommand`.

use std::thread;
use std::time::Duration;

use lbox_base::{Report, Result};
use lbox_plan::{EditorSettings, Env, Stage};
use lbox_runtime::init::Exit;
use lbox_supervisor::Running;
use lbox_supervisor::boxes::BoxDir;

use crate::editor::{extensions, machine_settings};
use crate::process::{Captured, Remote};
use crate::record;

const WATCH: &str = include_str!("../../../../../hooks/desktop-watch.sh");
const AWAIT_SERVER: &str = include_str!("../../../../../hooks/desktop-install.sh");
const INSTALL: &str = include_str!("../../../../../hooks/editor-install.sh");

/// These are in the box, and go when it stops.
const SEEN_WINDOWS: &str = "/.lbox/run/windows";
const EXPECTED_WINDOW: &str = "/.lbox/run/expected-window";
const INSTALLED: &str = "/.lbox/run/installed";

/// A connection that ends sooner is no editor's, and costs nothing.
const PAUSE: Duration = Duration::from_secs(1);
/// `postAttachCommand` is often a server. After this long the next one starts beside it.
const STEP_PATIENCE: Duration = Duration::from_secs(5);

/// Runs on a thread of its own beside each SSH connection, and ends with the process.
///
/// It prints nothing, since its streams are those of someone's `ssh`. Meanwhile the box counts as in use.
pub fn follow_connection(dir: &BoxDir) {
    thread::sleep(PAUSE);
    let (Ok(Some(record)), Ok(Some(running))) = (dir.record(), Running::find(dir)) else { return };
    let Ok(mut remote) = Remote::new(dir.clone(), record, running) else { return };
    while has_work(&remote)
        && let Some(window) = next_window(&remote)
    {
        let customized = if window.folder.ends_with("zed_server") {
            Ok(())
        } else {
            customize(&mut remote, window.folder)
        };
        let attached = if window.was_expected { Ok(()) } else { run_attach_steps(&mut remote, window.pid) };
        for report in [customized, attached].into_iter().filter_map(Result::err) {
            let argv = ["/bin/sh", "-c", r#"printf '%s\n' "$0""#, &report.message];
            let _ = remote.service("report of an attach", argv.map(String::from).into());
        }
        thread::sleep(PAUSE);
    }
}

fn has_work(remote: &Remote) -> bool {
    let plan = remote.plan();
    !plan.extensions.is_empty()
        || !plan.editor_settings.is_empty()
        || plan.lifecycle.steps.iter().any(|step| step.stage == Stage::PostAttach)
}

/// Says that the next window is that of an `open`, which runs `postAttachCommand` itself.
pub(super) fn expect_window(remote: &Remote) -> Result<()> {
    machine_settings::run_script(remote, r#": >"$1""#, &[EXPECTED_WINDOW]).map(drop)
}

/// After a failed launch: the editor that the user starts by hand must still get `postAttachCommand`.
pub(super) fn expect_no_window(remote: &Remote) {
    let _ = machine_settings::run_script(remote, r#"rm -f "$1""#, &[EXPECTED_WINDOW]);
}

/// Applies the settings now, and the extensions once the editor has started its server in `folder`.
pub(super) fn customize(remote: &mut Remote, folder: &str) -> Result<()> {
    let path = format!("{}/{folder}", remote.description.account.home.trim_end_matches('/'));
    let applied = machine_settings::apply(remote, &path);
    let options: Vec<_> =
        remote.plan().extensions.iter().map(|name| format!("--install-extension={name}")).collect();
    if !options.is_empty() {
        let (done, failures) = (format!("{INSTALLED}{folder}"), extensions::failures_file());
        let script = ["/bin/sh", "-c", AWAIT_SERVER, "install", &path, &done, INSTALL, &failures];
        let argv = script.into_iter().map(String::from).chain(options).collect();
        remote.service(&format!("installer of extensions in ~/{folder}"), argv)?;
    }
    applied
}

#[derive(Debug, PartialEq)]
struct Window {
    was_expected: bool,
    folder: &'static str,
    pid: u32,
}

impl Window {
    fn parse(line: &str) -> Option<Self> {
        let [kind, folder, pid] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let folder = EditorSettings::SERVER_FOLDERS.into_iter().find(|known| *known == folder)?;
        Some(Self { was_expected: kind == "opened", folder, pid: pid.parse().ok()? })
    }
}

/// Each window is given to one connection only. `None` means that the box cannot be watched any more.
fn next_window(remote: &Remote) -> Option<Window> {
    let script = ["/bin/sh", "-c", WATCH, "watch", SEEN_WINDOWS, EXPECTED_WINDOW];
    let argv = script.into_iter().chain(EditorSettings::SERVER_FOLDERS);
    let mut process = remote.process_as(&remote.plan().remote_user, Env::new(), argv);
    process.directory = "/".into();
    let mut window = None;
    Captured::start(remote, process).ok()?.wait(None, |line| window = Window::parse(line)).ok()?;
    window
}

/// The commands run as services, which print to the box's log and outlive the connection.
fn run_attach_steps(remote: &mut Remote, window: u32) -> Result<()> {
    let steps = remote.plan().lifecycle.steps.clone();
    for (number, step) in (1..).zip(steps.into_iter().filter(|step| step.stage == Stage::PostAttach)) {
        for argv in &step.shown {
            record::note(&remote.dir, &record::command("postAttachCommand", argv, None, None));
        }
        let mut started = Vec::new();
        for task in step.tasks {
            let label = task.name.map(|name| format!(" {name:?}")).unwrap_or_default();
            started.push(
                remote
                    .service(&format!("postAttachCommand {number}{label} of window {window}"), task.argv)?,
            );
        }
        for task in started {
            let exit = task.set_timeout(Some(STEP_PATIENCE)).and_then(|()| task.receive::<Exit>());
            if exit.is_ok_and(|exit| exit.status() != 0) {
                return Err(Report::new(format!("postAttachCommand from {} failed", step.source)));
            }
        }
    }
    Ok(())
}
