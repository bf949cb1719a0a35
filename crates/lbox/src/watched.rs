//! Has a live workspace watched, and tells the user which files have changed that the host may run.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use lbox_base::{Context as _, Dirs, Report, Result, text};
use lbox_plan::MountSource;
use lbox_supervisor::Launch;
use lbox_supervisor::boxes::BoxDir;
use lbox_workspace::watch::{self, News, Order};
use rustix::fs::{FileType, fstat};

use crate::context::Context;
use crate::output;

/// A throw-away box deletes its own folder, so its watch has another, which stays until the news is told.
const OF_RUN: &str = "watch-";
const RECORD: &str = "audit.jsonl";

/// What the steward is to watch, if the box can write there, and the record that gets the changes.
pub fn order(context: &Context, launch: &Launch) -> Result<Option<(Order, PathBuf)>> {
    let Launch { dirs, plan, record, .. } = launch;
    let is_writable = |folder: &&PathBuf| {
        let mut writable = plan.mounts.iter().filter(|mount| !mount.read_only);
        writable.any(|mount| matches!(&mount.source, MountSource::Bind(source) if folder.starts_with(source)))
    };
    let project = &record.project;
    let of_run = project.run.iter().map(|run| &run.folder);
    let widest = project.git_root.iter().chain([&project.folder]).chain(of_run).find(is_writable);
    let Some(workspace) = widest.filter(|_| !plan.workspace.review).cloned() else { return Ok(None) };

    let dir = BoxDir::of_project(dirs, project);
    let audit = if dir.is_run() { folder_of_run(dirs, dir.id()).join(RECORD) } else { dir.audit() };
    Dirs::create_private(&audit.with_file_name(""))?;
    let home = context.user.home.clone();
    let git_configs = lbox_git::Sources::from_env(&home).0;
    let order = Order { workspace, git_configs, home, since: SystemTime::now(), is_hurried: dir.is_run() };
    Ok(Some((order, audit)))
}

/// Says each change once, on standard error. Of a box that has stopped, that includes the last.
pub fn tell_all(dirs: &Dirs) {
    let boxes = BoxDir::all(dirs).unwrap_or_default();
    boxes.iter().filter(|dir| !dir.is_run()).for_each(tell);
    for entry in fs::read_dir(&dirs.data).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let id = name.to_str().and_then(|name| name.strip_prefix(OF_RUN));
        // Listed again, since the run may have started meanwhile.
        let is_over = |id: &&str| BoxDir::all(dirs).is_ok_and(|all| all.iter().all(|dir| dir.id() != *id));
        id.filter(is_over).into_iter().for_each(|id| tell_of_run(dirs, id));
    }
}

pub fn tell(dir: &BoxDir) {
    tell_from(&dir.audit(), || dir.has_supervisor()).unwrap_or_else(|report| output::advice(&report));
}

/// For a throw-away box that has ended.
pub fn tell_of_run(dirs: &Dirs, id: &str) {
    let folder = folder_of_run(dirs, id);
    let audit = folder.join(RECORD);
    let told = tell_from(&audit, || false).and_then(|()| match News::is_waiting(&audit) {
        true => Ok(()),
        false => fs::remove_dir_all(&folder).with_context(|| format!("cannot delete {}", folder.display())),
    });
    // Another command may have been quicker.
    told.err().filter(|_| folder.exists()).iter().for_each(output::advice);
}

fn folder_of_run(dirs: &Dirs, id: &str) -> PathBuf {
    dirs.data.join(format!("{OF_RUN}{id}"))
}

fn tell_from(audit: &Path, is_running: impl Fn() -> bool) -> Result<()> {
    while watch::is_busy(audit) && !is_running() {
        thread::sleep(Duration::from_millis(1));
    }
    if !is_running() {
        watch::catch_up(audit)?;
    }
    if is_discarded() {
        return Ok(());
    }
    if let Some(News { workspace, events }) = News::take(audit)? {
        let place = text::one_line(&workspace.to_string_lossy());
        let lines: String = events.iter().map(|event| format!("\n{event}")).collect();
        let hint = "lbox cannot tell a box's changes from yours; read any that are not yours before you use \
                    git, a shell or an editor there";
        output::advice(
            &Report::new(format!("the host may run files in {place} by itself:{lines}")).or_hint(hint),
        );
    }
    Ok(())
}

/// A prompt or a script that sends messages to `/dev/null` must not use the news up.
fn is_discarded() -> bool {
    let is_device = |mode| FileType::from_raw_mode(mode) == FileType::CharacterDevice;
    !io::stderr().is_terminal() && fstat(io::stderr()).is_ok_and(|stat| is_device(stat.st_mode))
}
