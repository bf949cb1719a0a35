//! `lbox-docker`: editors' settings take one program's path, with no room for `lbox docker`.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{env, fs, process};

use lbox_base::{Context as _, Dirs, Report, Result, host_path};

use crate::context::Context;

pub const NAME: &str = "lbox-docker";

/// The `lbox-docker` that was installed beside this binary, or else a link in lbox's data folder.
pub fn program(context: &Context) -> Result<PathBuf> {
    let binary = env::current_exe().context("cannot find lbox's own path")?;
    let (installed, reach) = (binary.with_file_name(NAME), context.reach());
    if reach.includes(&binary) {
        let report =
            Report::new(format!("a box can write to {}, which the editor would run", binary.display()));
        return Err(report.or_hint("install lbox outside your projects"));
    }
    if installed.is_file() && !reach.includes(&installed) {
        return Ok(installed);
    }
    let folder = context.dirs.data.join("bin");
    let link = folder.join(NAME);
    if host_path::real(&link) != binary {
        Dirs::create_private(&folder)?;
        // An editor may be calling the old link at this moment.
        let draft = folder.join(format!(".{NAME}.{}", process::id()));
        let _ = fs::remove_file(&draft);
        let made = symlink(&binary, &draft).and_then(|()| fs::rename(&draft, &link));
        made.with_context(|| format!("cannot make the link {}", link.display()))?;
    }
    Ok(link)
}
