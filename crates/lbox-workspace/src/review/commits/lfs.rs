//! The LFS objects that a box's commits point to.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};
use lbox_runtime::fs::fd_path;
use tempfile::NamedTempFile;

use super::git::{Git, Quarantine};
use super::refs::is_id;
use super::written::Written;
use crate::guard::Folder;
use crate::review::tree::sha256;

/// By the specification, a pointer is shorter.
const MAX_POINTER: u64 = 1024;

/// The ids of those that only the box has.
pub fn only_in_box(written: &Written, git: Option<&Git>) -> Result<BTreeSet<String>> {
    let files = written.files("lfs/objects").context("cannot list the box's LFS objects")?;
    let host = git.and_then(|git| Folder::open(git.folder()).ok());
    let new = files.iter().filter(|path| host.as_ref().is_none_or(|host| host.kind(path).is_none()));
    Ok(new.filter_map(|path| Some(path.file_name()?.to_string_lossy().into())).collect())
}

/// Copies those that the git `objects` point to. Gives their number.
pub fn admit(written: &Written, git: &Git, quarantine: &Quarantine<'_>, objects: &str) -> Result<usize> {
    let new = only_in_box(written, Some(git))?;
    if new.is_empty() {
        return Ok(0);
    }
    let sizes = quarantine.ask(&["cat-file", "--batch-check"], objects)?;
    let small = |line: &str| {
        let (id, size) = line.split_once(" blob ")?;
        (size.parse::<u64>().ok()? < MAX_POINTER).then(|| format!("{id}\n"))
    };
    let blobs =
        quarantine.ask(&["cat-file", "--batch"], &sizes.lines().filter_map(small).collect::<String>())?;
    let named = blobs.lines().filter_map(|line| line.strip_prefix("oid sha256:"));
    let wanted: BTreeSet<_> = named.filter(|id| is_id(id) && new.contains(*id)).collect();
    for id in &wanted {
        let is_sound =
            copy(written, git.folder(), id).with_context(|| format!("cannot copy the LFS object {id}"))?;
        if !is_sound {
            return Err(Report::new(format!("the LFS object {id} does not match its hash"))
                .or_hint("the commits are still in the box; `git lfs fsck` there says more"));
        }
    }
    Ok(wanted.len())
}

/// It is the copy that is hashed, and it gets its name only then.
fn copy(written: &Written, git_folder: &Path, id: &str) -> io::Result<bool> {
    let folder: PathBuf = ["lfs/objects", &id[..2], &id[2..4]].map(OsStr::new).iter().collect();
    let Some(mut source) = written.file(folder.join(id))? else { return Ok(false) };
    let host = Folder::open(git_folder)?;
    // git-lfs clears this folder of what a crash leaves.
    let scratch = host.ensure("lfs/tmp".as_ref())?;
    let mut copy = NamedTempFile::new_in(fd_path(&scratch))?;
    let file: &mut File = copy.as_file_mut();
    io::copy(&mut source, file)?;
    file.rewind()?;
    if sha256(&*file)? != id {
        return Ok(false);
    }
    file.set_permissions(Permissions::from_mode(0o644))?;
    file.sync_data()?;
    let target = host.ensure(&folder)?;
    copy.persist(fd_path(&target).join(id))?;
    Ok(true)
}
