//! `docker exec`.

use std::env;
use std::io::{self, IsTerminal};
use std::time::Duration;

use lbox_base::{Report, Result};
use lbox_plan::Env;
use lbox_runtime::init::{Process, StartError};

use super::call::Exec;
use super::container::{Container, timestamp};
use crate::context::Context;
use crate::process::{Captured, Remote, Wiring, attach_with};
use crate::{output, record};

/// Takes the times of the box's creation and start.
const MARK_AS_RUN: &str = r#"mkdir -p ~/.devcontainer && cd ~/.devcontainer &&
for name in onCreate updateContent postCreate; do echo "$1" >".${name}CommandMarker"; done &&
echo "$2" >.postStartCommandMarker"#;
const MARK_PATIENCE: Duration = Duration::from_secs(10);

/// Gives the command's exit status, or 126 or 127 if it cannot start.
pub fn exec(context: &Context, call: &Exec) -> Result<u8> {
    let [input, terminal, detach] = [call.interactive, call.tty, call.detach].map(|flag| flag == Some(true));
    if input && terminal && !detach && !io::stdin().is_terminal() {
        return Err(Report::new("the input device is not a TTY").or_hint("leave out -t"));
    }
    let (name, argv) = call.words.split_first().ok_or_else(|| Report::new("the container is missing"))?;
    let container = Container::find(context, &name.to_string_lossy())?;
    // An editor that keeps reconnecting must not undo `lbox stop`.
    let running = container.running()?.ok_or_else(|| {
        Report::new(format!("container {} is not running", container.record.name))
            .or_hint("`lbox up` in its folder starts it")
    })?;
    let remote = Remote::new(container.dir.clone(), container.record.clone(), running)?;

    let user = call.user.as_deref().filter(|user| !user.is_empty());
    let mut process = remote.process_as(user.unwrap_or(&remote.plan().container_user), Env::new(), argv);
    process.env.extend(call.env.iter().filter_map(|text| variable(text)));
    process.directory.extend(&call.workdir);
    if input && !terminal && argv == ["/bin/sh"] {
        mark_as_run(&remote, &container, &process);
    }

    record::note(&remote.dir, &record::command("docker", argv, Some(&process.user), None));
    let outcome = if detach {
        Captured::try_start(&remote, process).map(Captured::detach).map(|()| 0)
    } else {
        attach_with(&remote, process, Wiring { input, terminal, errors_apart: !terminal })
            .map(|exit| exit.status())
    };
    Ok(outcome.unwrap_or_else(|StartError { status, report }| {
        output::error(&report);
        status.clamp(126, 127)
    }))
}

/// A name alone takes the host's value, if there is one.
fn variable(text: &str) -> Option<(String, String)> {
    match text.split_once('=') {
        Some(("", _)) => None,
        Some((name, value)) => Some((name.into(), value.into())),
        None => Some((text.into(), env::var(text).ok()?)),
    }
}

/// Dev Containers begins with a bare shell, through which it looks for these files. Without them, a
/// `set-up` that is given the project's file would repeat the commands that lbox runs.
fn mark_as_run(remote: &Remote, container: &Container, shell: &Process) {
    let argv =
        ["/bin/sh", "-c", MARK_AS_RUN, "sh", &container.record.created, &timestamp(container.dir.started())];
    let process = Process { argv: argv.map(Into::into).into(), ..shell.clone() };
    // Where they cannot be written, Dev Containers runs none of those commands either.
    let _ =
        Captured::start(remote, process).and_then(|mut marking| marking.wait(Some(MARK_PATIENCE), |_| ()));
}
