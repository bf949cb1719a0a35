//! What runs, and when.

use devcontainer_schema::{Command, Hook, LifecycleCommand, ShutdownAction};

use super::compose;
use super::image::masked;
use super::ledger::Ledger;
use super::wishes::{Wishes, file_variable};
use crate::error::Error;
use crate::{Grant, Lifecycle, MainCommand, Source, Stage, Step, Task, box_path};

const KEEP_ALIVE: &str = "while sleep 1000; do :; done";

pub(super) fn lifecycle(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Lifecycle, Error> {
    let hide = |task: &Task| task.argv.iter().map(|word| ledger.private.hide(word)).collect();
    let mut steps = Vec::new();
    for (hook, commands) in &wishes.merged.lifecycle {
        steps.extend(commands.iter().map(|command| Step {
            stage: stage(*hook),
            source: command.source.to_string(),
            tasks: tasks(&command.value),
            shown: tasks(&command.value).iter().map(hide).collect(),
        }));
    }
    let wait_for = wishes.merged.wait_for.map_or(Stage::UpdateContent, stage);
    Ok(Lifecycle { initialize: initialize(wishes, ledger)?, steps, wait_for })
}

fn initialize(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Vec<Task>, Error> {
    let to_run: Vec<_> = wishes.config.initialize_command.iter().flat_map(tasks).collect();
    if to_run.is_empty() {
        return Ok(to_run);
    }
    // The grant is shown and stored, so it keeps private variables by name.
    let variable = |name: &str, property: &str| file_variable(name, property, ledger);
    let (shown, _) = masked(&wishes.parsed, Hook::Initialize.property(), &variable)?;
    let grant = Grant::Initialize { tasks: shown.initialize_command.iter().flat_map(tasks).collect() };
    Ok(if ledger.granted(grant, Source::File) { to_run } else { Vec::new() })
}

fn tasks(command: &LifecycleCommand) -> Vec<Task> {
    let task = |name: Option<&String>, command: &Command| {
        let argv = match command {
            Command::Shell(script) => shell(script),
            Command::Exec(argv) => argv.clone(),
        };
        (!argv.is_empty()).then(|| Task { name: name.cloned(), argv })
    };
    match command {
        LifecycleCommand::Single(command) => task(None, command).into_iter().collect(),
        LifecycleCommand::Parallel(all) => {
            all.iter().filter_map(|(name, command)| task(Some(name), command)).collect()
        }
    }
}

fn shell(script: &str) -> Vec<String> {
    vec!["/bin/sh".into(), "-c".into(), script.into()]
}

fn stage(hook: Hook) -> Stage {
    match hook {
        Hook::Initialize => Stage::Initialize,
        Hook::OnCreate => Stage::OnCreate,
        Hook::UpdateContent => Stage::UpdateContent,
        Hook::PostCreate => Stage::PostCreate,
        Hook::PostStart => Stage::PostStart,
        Hook::PostAttach => Stage::PostAttach,
    }
}

/// The entrypoints that Features left in the label, then the image's command if it is wanted.
pub(super) fn main_command(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Option<MainCommand>, Error> {
    let Wishes { image, options, merged, .. } = wishes;
    let mut argv = Vec::new();
    match (merged.override_command, &options.entrypoint) {
        // With Compose, the command is kept unless the file says otherwise.
        (Some(true), _) if wishes.stack.is_some() => {}
        _ if wishes.stack.is_some() => {
            argv.extend(wishes.stack.iter().flat_map(|it| compose::command(&it.own, image)))
        }
        (Some(false), None) => argv = [image.entrypoint.as_slice(), &image.cmd].concat(),
        (Some(false), Some(program)) => argv.extend((!program.is_empty()).then(|| program.clone())),
        (_, Some(_)) => ledger.notice("runArgs: --entrypoint is ignored unless overrideCommand is false"),
        (_, None) => {}
    }
    if options.workdir.is_some() && wishes.stack.is_none() && merged.override_command != Some(false) {
        ledger.notice("runArgs: --workdir is ignored unless overrideCommand is false");
    }
    if !merged.entrypoints.is_empty() {
        let mut lines: Vec<_> =
            merged.entrypoints.iter().map(|entrypoint| entrypoint.value.as_str()).collect();
        lines.push(if argv.is_empty() { KEEP_ALIVE } else { r#"exec "$@""# });
        argv = [shell(&lines.join("\n")), vec!["sh".into()], argv].concat();
    }
    let working_dir = box_path::folder(options.workdir.as_ref().unwrap_or(&image.working_dir), "/")?;
    Ok((!argv.is_empty()).then_some(MainCommand { argv, working_dir }))
}

pub(super) fn stop_with_editor(wishes: &Wishes<'_>) -> bool {
    wishes.merged.shutdown_action != Some(ShutdownAction::None)
}
