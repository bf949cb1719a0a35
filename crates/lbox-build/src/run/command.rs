//! The step's command, from its start to the end of everything that it left running.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::{io, thread};

use lbox_base::{Context, Report, Result, text};
use lbox_recipe::Run;
use lbox_runtime::container::Init;
use lbox_runtime::fs::{Kind, Root};
use lbox_runtime::ids::BOX_IDS;
use lbox_runtime::init::{Exit, Process, Request, StartError, Streams};

use super::mounts::Mounts;

/// Also makes the working directory, which an image may name without having it.
pub(super) fn process(run: &Run, mounts: &Mounts, root: &Root) -> Result<Process> {
    let user = if run.user.is_empty() { "0" } else { &run.user };
    let account = root.account(user, &[]).map_err(|report| report.during("cannot use USER"))?;
    if account.uid.max(account.gid) >= BOX_IDS {
        let cause = format!("it is {}:{}, but a box's ids end at {}", account.uid, account.gid, BOX_IDS - 1);
        return Err(Report::new(cause).during("cannot use USER").or_hint("give the user a lower id"));
    }

    let directory = Path::new("/").join(&run.directory);
    let (place, _) = root
        .ensure(&directory, Kind::Directory)
        .with_context(|| format!("cannot create the working directory {}", directory.display()))?;
    if !File::from(place).metadata().is_ok_and(|found| found.is_dir()) {
        let message = format!("the working directory {} is not a folder", directory.display());
        return Err(Report::new(message).or_hint("choose another with WORKDIR"));
    }

    let mut env = run.unkeyed_env.clone();
    env.extend(run.env.clone());
    env.extend(mounts.variables.clone());
    Ok(Process { argv: run.argv.iter().map(Into::into).collect(), env, user: user.into(), directory })
}

/// The box ends with the command, whatever that has left in the background.
pub(super) fn run(init: Init, process: Process, output: OwnedFd) -> Result<Exit> {
    thread::scope(|scope| {
        let attend = || {
            let session = init.session()?;
            let answer = session
                .send(&Request::Exec(process, Streams::Output))
                .and_then(|()| session.receive_with::<Result<(), StartError>>());
            let (started, mut pipes) = answer.context("the step's init does not answer")?;
            started.map_err(|error| Report::new(text::one_line(&error.report.message)))?;

            let mut printed = File::from(pipes.pop().ok_or_else(|| Report::new("the step has no output"))?);
            let pass_on = move || io::copy(&mut printed, &mut File::from(output));
            thread::Builder::new().spawn_scoped(scope, pass_on).context("cannot start a thread")?;
            session.receive::<Exit>().context("the step's init ended before its command")
        };
        let exit = attend();
        init.kill().context("cannot end the step's processes")?;
        exit
    })
}
