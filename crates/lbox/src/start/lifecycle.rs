//! The lifecycle commands that run in the box. A step counts as done only once it has succeeded, so
//! one that fails or is interrupted runs again at the next `up`.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use lbox_base::stored::Stored;
use lbox_base::{Report, Result};
use lbox_plan::{Dotfiles, Stage, Step, Task};
use serde::{Deserialize, Serialize};

use crate::process::{Captured, Remote, show_line};
use crate::{output, record};

/// `postAttachCommand` is often a server. After this long it goes on without `open`.
const ATTACH_PATIENCE: Duration = Duration::from_secs(5);

/// `progress.json`: what has been done to one generation of a box's files.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    /// How many of the steps up to `postCreateCommand`.
    created_steps: usize,
    dotfiles: bool,
}

impl Stored for Progress {
    const VERSION: u32 = 1;
}

/// Runs whatever is still to do, up to and including `last`. Hold the box's lock meanwhile.
pub fn run_through(remote: &mut Remote, last: Stage) -> Result<()> {
    let path = progress_file(remote);
    let mut progress = Progress::load(&path)?.unwrap_or_default();
    let created = steps(remote, |stage| stage <= Stage::PostCreate && stage <= last);
    for step in created.iter().skip(progress.created_steps) {
        run(remote, step)?;
        progress.created_steps += 1;
        progress.save(&path)?;
    }

    let dotfiles = remote.plan().dotfiles.clone().filter(|_| last >= Stage::PostCreate && !progress.dotfiles);
    match dotfiles.map(|dotfiles| install_dotfiles(remote, dotfiles)) {
        Some(Ok(())) => Progress { dotfiles: true, ..progress }.save(&path)?,
        // A personal touch must not keep the project from starting.
        Some(Err(report)) => output::notice(format!(
            "your dotfiles are not installed: {report}; the next `lbox up` tries again"
        )),
        None => {}
    }
    if last >= Stage::PostStart { run_start_steps(remote) } else { Ok(()) }
}

/// For a box that `exec` has started: only what every start runs, and only if the box is complete.
pub fn run_after_resume(remote: &mut Remote) -> Result<()> {
    let progress = Progress::load(&progress_file(remote))?.unwrap_or_default();
    if progress.created_steps < steps(remote, |stage| stage <= Stage::PostCreate).len() {
        return Err(Report::new("this box's set-up has not finished; `lbox up` goes on with it"));
    }
    run_start_steps(remote)
}

pub fn run_attach_steps(remote: &mut Remote) -> Result<()> {
    steps(remote, |stage| stage == Stage::PostAttach).iter().try_for_each(|step| run(remote, step))
}

fn run_start_steps(remote: &mut Remote) -> Result<()> {
    for step in
        steps(remote, |stage| stage == Stage::PostStart).iter().skip(remote.description.state.started_steps)
    {
        run(remote, step)?;
        remote.update(|state| state.started_steps += 1)?;
    }
    Ok(())
}

fn progress_file(remote: &Remote) -> PathBuf {
    remote.dir.files(remote.record.generation).join("progress.json")
}

fn steps(remote: &Remote, wanted: impl Fn(Stage) -> bool) -> Vec<Step> {
    remote.plan().lifecycle.steps.iter().filter(|step| wanted(step.stage)).cloned().collect()
}

fn run(remote: &mut Remote, step: &Step) -> Result<()> {
    let name = property(step.stage);
    output::step(format!("Running {name} from {}", step.source));
    for argv in &step.shown {
        record::note(&remote.dir, &record::command(name, argv, None, None));
    }
    let patience = (step.stage == Stage::PostAttach).then_some(ATTACH_PATIENCE);
    let outcome = run_tasks(remote, &step.tasks, patience);
    if step.stage <= Stage::PostCreate {
        // Installers add to the shell's start-up files.
        remote.update(|state| state.probed = None)?;
    }
    let retry = if patience.is_some() { "lbox open" } else { "lbox up" };
    outcome.map_err(|report| Report {
        hint: Some(format!(
            "the box is running, and `lbox shell` gets you in; the next `{retry}` runs the command again"
        )),
        ..report.during(format!("{name} failed"))
    })
}

fn install_dotfiles(
    remote: &mut Remote,
    Dotfiles { repository, target, install_command }: Dotfiles,
) -> Result<()> {
    output::step(format!("Installing your dotfiles from {repository}"));
    // Not the repository, whose address may hold a token.
    record::note(&remote.dir, &record::command("dotfiles", &["install"], None, None));
    let script =
        ["/bin/sh", "-c", include_str!("../../../../hooks/dotfiles.sh"), "dotfiles"].map(String::from);
    let argv = script.into_iter().chain([repository, target]).chain(install_command).collect();
    run_tasks(remote, &[Task { name: None, argv }], None)?;
    remote.update(|state| state.probed = None)
}

/// Runs the tasks in parallel, and lets all of them finish even if one fails.
fn run_tasks(remote: &mut Remote, tasks: &[Task], patience: Option<Duration>) -> Result<()> {
    let mut started = Vec::new();
    for task in tasks {
        let process = remote.process(&task.argv)?;
        started.push((task.name.as_deref(), Captured::start(remote, process).map(Captured::live)));
    }
    let results: Vec<_> = thread::scope(|scope| {
        let watch = |(name, captured): (_, Result<_>)| {
            scope.spawn(move || named(name, captured.and_then(|task| finish(name, task, patience))))
        };
        let watchers: Vec<_> = started.into_iter().map(watch).collect();
        watchers
            .into_iter()
            .map(|watcher| watcher.join().unwrap_or_else(|_| Err(Report::new("lbox lost track of it"))))
            .collect()
    });
    let failures = results.into_iter().filter_map(Result::err);
    failures.reduce(|all, next| Report { message: format!("{all}; {next}"), ..all }).map_or(Ok(()), Err)
}

fn finish(name: Option<&str>, mut task: Captured, patience: Option<Duration>) -> Result<()> {
    match task.wait(patience, |line| show_line(name, line))?.map(|exit| exit.status()) {
        Some(0) => Ok(()),
        Some(status) => Err(Report::new(format!("exit status {status}"))),
        None => {
            output::step("It goes on in the background; `lbox logs` has the rest of its output");
            task.detach();
            Ok(())
        }
    }
}

fn named(name: Option<&str>, outcome: Result<()>) -> Result<()> {
    match name {
        Some(name) => outcome.map_err(|report| report.during(format!("{name:?}"))),
        None => outcome,
    }
}

fn property(stage: Stage) -> &'static str {
    match stage {
        Stage::Initialize => "initializeCommand",
        Stage::OnCreate => "onCreateCommand",
        Stage::UpdateContent => "updateContentCommand",
        Stage::PostCreate => "postCreateCommand",
        Stage::PostStart => "postStartCommand",
        Stage::PostAttach => "postAttachCommand",
    }
}
