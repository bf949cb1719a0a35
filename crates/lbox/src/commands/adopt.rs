//! `lbox adopt`. Every step can be done twice, so one that was cut off is finished by running it again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use clap::Args;
use lbox_base::{Move, Report, Result};
use lbox_build::run::caches_of;
use lbox_plan::{Decisions, FileId, Project};
use lbox_supervisor::Running;
use lbox_supervisor::boxes::{BoxDir, Record};

use crate::context::{Context, moved};
use crate::{output, secrets, ssh, start, watched};

/// Bring the boxes of a project that was moved to this folder
///
/// They keep their files, volumes and unapplied work, and the project keeps its settings, grants, secrets and keys.
#[derive(Debug, Args)]
pub struct Adopt {
    /// A name from `lbox ls` [default: the box that this folder had before it was moved]
    name: Option<String>,
}

impl Adopt {
    pub fn run(&self, context: &Context) -> Result<()> {
        let Some((dir, record, to)) = self.choose(context)? else {
            output::step("This folder has its box already");
            return Ok(());
        };
        let new = BoxDir::of(&context.dirs, &to);
        let mut boxes = dir.others()?;
        boxes.push((dir.clone(), record));
        let held = boxes.iter().map(|(old, record)| hold(old, record, &new.labelled(old.label())));
        let locks = held.collect::<Result<Vec<_>>>()?;

        // `lbox gc` could miss a record whose folder is being renamed.
        let _lease = context.lease()?;
        let mut moves = Vec::new();
        for (old, _) in boxes {
            let record = old.record()?.ok_or_else(|| Report::new("the box has just been removed"))?;
            let moved = record.project.move_to(&to);
            let after = relocate(context, &record, &moved);
            if moved.from != moved.to {
                move_project(context, &moved)?;
                rename_volumes(context, &old, &record, &after)?;
            }
            moves.push((old, after, moved));
        }
        dir.move_volumes(&new)?;
        // Without its cache mounts, a build is only slower.
        let _ = fs::rename(
            caches_of(&context.dirs, dir.project_id()),
            caches_of(&context.dirs, new.project_id()),
        );
        for ((old, record, moved), [lock, _new_lock]) in moves.into_iter().zip(locks) {
            old.move_to(&new.labelled(old.label()), &record, &moved)?;
            old.unlock_for_good(lock)?;
            output::step(format!("Box {} now belongs to {}; `lbox up` starts it", record.name, to.display()));
        }
        ssh::refresh(context);
        Ok(())
    }

    /// One of the project's boxes and its new folder, unless nothing is left to do.
    fn choose(&self, context: &Context) -> Result<Option<(BoxDir, Record, PathBuf)>> {
        let with_folder = |(dir, record): (BoxDir, Record)| {
            let folder = context.here.ancestors().find(|folder| moved::was_in(&record, folder))?;
            (!moved::is_box_of(context, &dir, folder)).then(|| (dir, record, folder.into()))
        };
        let Some(name) = &self.name else {
            let found = moved::strangers(context, &context.here).into_iter().find_map(with_folder);
            if found.is_some() || context.box_dir(&context.here).record()?.is_some() {
                return Ok(found);
            }
            return Err(Report::new(format!(
                "no box is known to have had {} under another path",
                context.here.display()
            ))
            .or_hint("name one from `lbox ls`, as in `lbox adopt NAME`"));
        };
        let (dir, record) = context.chosen_box(Some(name))?;
        let found = with_folder((dir.clone(), record.clone()));
        if found.is_some() || moved::is_box_of(context, &dir, &context.here) {
            return Ok(found);
        }
        if dir.is_run() || !moved::is_astray(context, &dir, &record) {
            return Err(Report::new(format!(
                "the folder of the box {name}, {}, is still there",
                record.project.folder.display()
            ))
            .or_hint("if you copied it here, rename or delete the original first"));
        }
        Ok(Some((dir, record, context.here.clone())))
    }
}

/// Stops the box, and gives the locks of its old place and its new one.
fn hold(old: &BoxDir, record: &Record, new: &BoxDir) -> Result<[File; 2]> {
    let new_lock = start::lock(new)?;
    if new.record()?.is_some() || (!new.volume_names()?.is_empty() && !old.volume_names()?.is_empty()) {
        let flag = new.label().map(|label| format!(" --name {label}")).unwrap_or_default();
        return Err(Report::new(format!(
            "this folder has a box or volumes of its own in the place of {}",
            record.name
        ))
        .or_hint(format!("`lbox rm --force --volumes{flag}` deletes them")));
    }
    if new.has_reviewed_files() {
        return Err(Report::new(format!(
            "{} holds unapplied work of a box that has lost its record",
            new.review().display()
        ))
        .or_hint("move that folder away, and run the command again"));
    }
    let stop = || Running::find(old)?.map_or(Ok(()), Running::stop);
    // Stopping ends any lifecycle command that holds the lock. Another may start the box meanwhile.
    stop()?;
    // Not `start::lock`: an interrupted apply is to be finished in the new folder.
    let lock = old.lock(|| ())?;
    stop()?;
    drop(old.lock_run()?);
    watched::tell(old);
    Ok([lock, new_lock])
}

fn relocate(context: &Context, record: &Record, moved: &Move) -> Record {
    let within = context.box_around(&moved.to).filter(|outer| *outer != moved.from);
    Record {
        project: Project { within, ..record.project.moved(moved) },
        folder_id: FileId::at(&moved.to),
        writable: record.writable.iter().map(|place| moved.of(place)).collect(),
        ..record.clone()
    }
}

/// What all boxes of a project share. It comes first, so that none can start with fewer limits.
fn move_project(context: &Context, moved: &Move) -> Result<()> {
    lbox_plan::move_decisions(&context.dirs, &context.user.home, moved)?;
    context.keyring().follow_project(&moved.from, &moved.to)?;
    let store = |folder: &Path| secrets::Store::new(&context.dirs, Some(folder));
    store(&moved.to).take_over(&store(&moved.from))
}

/// `${devcontainerId}` and the folder's name can be part of a volume's.
fn rename_volumes(context: &Context, dir: &BoxDir, before: &Record, after: &Record) -> Result<()> {
    let (host, decisions) =
        (context.host(&after.project.folder)?, Decisions::load(&context.dirs, &after.project.folder)?);
    let volumes = |record| start::volumes(context, &host, record, &decisions);
    if volumes(after).is_ok_and(|volumes| volumes.is_empty()) {
        return Ok(());
    }
    let old = &before.project.folder;
    if old.canonicalize().is_ok_and(|real| real != *old) {
        // The planner refuses such a link, so the volumes' old names could not be worked out.
        return Err(Report::new(format!("{} leads through a symbolic link now", old.display()))
            .or_hint("delete the link and run the command again; you can put it back afterwards"));
    }
    let pairs = volumes(before).and_then(|old| match volumes(after)? {
        new if new.len() == old.len() => Ok(old.into_iter().zip(new)),
        _ => Err(Report::new("the box has other volumes there")),
    });
    match pairs {
        Ok(mut pairs) => pairs.try_for_each(|(old, new)| dir.rename_volume(before.generation, &old, &new)),
        Err(report) => {
            output::notice(report.during("volumes that are named after the old folder keep their names"));
            Ok(())
        }
    }
}
