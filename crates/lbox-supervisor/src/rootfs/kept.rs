//! The paths in the remote user's home that survive a rebuild.
//!
//! They are copied, not mounted: a mounted file could not be replaced by rename, which is how most
//! programs save.

use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lbox_base::{Context, Result};
use lbox_runtime::fs::{Kind, Root, copy_entry};
use lbox_runtime::ids::HOST_USER;
use rustix::fs::{AtFlags, OFlags, statat};

use super::files::Layout;

/// Copies what the previous box wrote at `paths` into the new one.
pub(super) fn carry_over(paths: &[String], previous: &Path, root: &Root, home: &str) -> Result<()> {
    let Some(old_layout) = Layout::of(previous)?.filter(|_| !paths.is_empty()) else { return Ok(()) };
    let old = Root::open(&previous.join("changes"))?;
    for path in paths {
        let (from, to) = (Path::new(&old_layout.home).join(path), Path::new(home).join(path));
        copy((&old, &from), (root, &to)).with_context(|| format!("cannot keep ~/{path}"))?;
    }
    Ok(())
}

fn copy((old, from): (&Root, &Path), (new, to): (&Root, &Path)) -> io::Result<()> {
    let (Some(from_folder), Some(to_folder), Some(name)) = (from.parent(), to.parent(), from.file_name())
    else {
        return Err(ErrorKind::InvalidInput.into());
    };
    let found = old.open_at(from_folder, OFlags::PATH | OFlags::DIRECTORY).and_then(|folder| {
        statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(folder)
    });
    match found {
        // The previous box never wrote there.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
        found => {
            let (destination, _) = new.ensure(to_folder, Kind::Directory)?;
            copy_entry(found?, destination, &CString::new(name.as_bytes())?, (HOST_USER, HOST_USER))
        }
    }
}
