//! Starts a desktop editor on the host, without the user's own SSH agent.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use lbox_agent::Broker;
use lbox_base::{Context as _, Report, Result};
use lbox_plan::{Plan, Service};

use super::{App, Route};
use crate::context::Context;
use crate::{agent, output};

/// Some editors' commands return at once and others when the editor closes, so only a quick failure is noticed.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn launch(
    context: &Context,
    plan: &Plan,
    (app, route): (App, Route),
    program: &Path,
    url: &str,
) -> Result<()> {
    let socket = agent_socket(context, plan);
    // Over SSH no agent is forwarded, whichever the editor has.
    if route == Route::DevContainers && runs_with_other_agent(app, socket.as_deref()) {
        let message = format!(
            "{} is already running, so the new window keeps the SSH agent that it was started with; Dev Containers \
             hands that to the box, with no confirmation",
            app.title()
        );
        output::advice(
            &Report::new(message).or_hint("unless lbox started it, quit it and run `lbox open` again"),
        );
    }

    let mut command = Command::new(program);
    command.args(app.arguments(route, url)).current_dir("/");
    // The editor's command is a script, and the editor runs ssh.
    command.env("PATH", context.reach().search_path(&["sh", "bash", "ssh"]));
    command.env_remove("SSH_AGENT_PID").env_remove("SSH_AUTH_SOCK");
    command.envs(socket.map(|socket| ("SSH_AUTH_SOCK", socket)));
    lbox_sys::start_detached(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
    let mut editor = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;

    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        match editor.try_wait() {
            Ok(None) => thread::sleep(Duration::from_millis(20)),
            Ok(Some(status)) if !status.success() => {
                return Err(Report::new(format!("{} failed ({status})", program.display()))
                    .or_hint("the box is running; start the editor by hand to see what it says"));
            }
            _ => break,
        }
    }
    Ok(())
}

/// The confirming broker, or no agent at all for a box that is to have none.
fn agent_socket(context: &Context, plan: &Plan) -> Option<PathBuf> {
    if !plan.services.contains(&Service::Agent) {
        return None;
    }
    let places = agent::places(context);
    let started = Broker::connect_or_start(&places, agent::broker_command).and_then(|broker| broker.stay());
    let started = started.map_err(|report| output::advice(&report.during("the editor gets no SSH agent")));
    started.ok().map(|_| places.host_socket())
}

/// A second start only asks the first for a window, so it is the first one's environment that counts.
fn runs_with_other_agent(app: App, socket: Option<&Path>) -> bool {
    let identity =
        |process: &Path| Some((process.metadata().ok()?.uid(), fs::read_link(process.join("ns/user")).ok()?));
    let own = identity(Path::new("/proc/self"));
    let has_other_agent = |process: &Path| {
        let name = fs::read_to_string(process.join("comm")).ok()?;
        if !app.commands().contains(&name.trim_end()) || identity(process) != own {
            return None;
        }
        let is_helper = String::from_utf8_lossy(&fs::read(process.join("cmdline")).ok()?).contains("--type=");
        let variables = fs::read(process.join("environ")).ok()?;
        let agent =
            variables.split(|byte| *byte == 0).find_map(|entry| entry.strip_prefix(b"SSH_AUTH_SOCK="));
        // Electron writes its title over its variables, so finding none proves nothing.
        let is_known = variables.split(|byte| *byte == 0).any(|entry| entry.starts_with(b"PATH="));
        let is_other =
            agent.map_or(!is_known, |agent| Some(agent) != socket.map(|path| path.as_os_str().as_bytes()));
        Some(!is_helper && is_other)
    };
    let mut processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.any(|entry| has_other_agent(&entry.path()) == Some(true))
}
