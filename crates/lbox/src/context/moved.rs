//! Noticing that a box's project is no longer where it was.

use std::path::Path;

use lbox_base::{Report, Result};
use lbox_plan::FileId;
use lbox_supervisor::boxes::{BoxDir, Record};

use crate::context::Context;
use crate::output;

/// A link that was left in the folder's place does not count as the folder.
pub fn is_astray(context: &Context, dir: &BoxDir, record: &Record) -> bool {
    let folder = &record.project.folder;
    // The second is what an interrupted `lbox adopt` leaves.
    !folder.canonicalize().is_ok_and(|real| real == *folder) || !is_box_of(context, dir, folder)
}

pub fn is_box_of(context: &Context, dir: &BoxDir, folder: &Path) -> bool {
    dir.project_id() == BoxDir::of(&context.dirs, folder).project_id()
}

/// The boxes that are not filed under this folder.
pub fn strangers(context: &Context, folder: &Path) -> Vec<(BoxDir, Record)> {
    let all = BoxDir::all(&context.dirs).into_iter().flatten();
    let others = all.filter(|dir| !dir.is_run() && !is_box_of(context, dir, folder));
    others.filter_map(|dir| Some((dir.clone(), dir.record().ok()??))).collect()
}

/// Whether the box last started in this very folder, whatever it was called then.
pub fn was_in(record: &Record, folder: &Path) -> bool {
    record.folder_id.is_some() && record.folder_id == FileId::at(folder)
}

/// For a folder that has no box: a new one must not hide the one that holds the user's work.
pub fn refuse_new_box(context: &Context, folder: &Path) -> Result<()> {
    for (dir, record) in strangers(context, folder) {
        let (name, old) = (&record.name, &record.project.folder);
        let (is_same, is_astray) = (was_in(&record, folder), is_astray(context, &dir, &record));
        if is_same && is_astray {
            return Err(was_moved(&record, folder));
        }
        if is_same || (is_astray && old.file_name() == folder.file_name()) {
            let old = old.display();
            output::notice(format!("if this project was in {old}, `lbox adopt {name}` brings its box here"));
        }
    }
    Ok(())
}

/// Why neither this folder nor any above it has a box, if a move is why.
pub fn explain(context: &Context) -> Option<Report> {
    strangers(context, &context.here).iter().filter(|(dir, it)| is_astray(context, dir, it)).find_map(
        |(_, record)| {
            context
                .here
                .ancestors()
                .find(|folder| was_in(record, folder))
                .map(|folder| was_moved(record, folder))
        },
    )
}

fn was_moved(Record { name, project, .. }: &Record, folder: &Path) -> Report {
    Report::new(format!(
        "{} was moved from {}, where it had the box {name}",
        folder.display(),
        project.folder.display()
    ))
    .or_hint(format!("`lbox adopt` brings the box here with all its files; `lbox rm {name}` deletes it"))
}

/// For a box that [`is_astray`].
pub fn folder_is_gone(Record { name, project, .. }: &Record) -> Report {
    Report::new(format!("the box {name} has lost its folder, {}", project.folder.display())).or_hint(format!(
        "if you moved it, run `lbox adopt {name}` there; else `lbox rm {name}` deletes the box"
    ))
}
