//! `lbox init`.

use std::fs::{self, File};
use std::io::Write;

use clap::Args;
use lbox_base::{Context as _, Report, Result};
use lbox_runtime::fs::fd_path;
use rustix::fs::{Mode, OFlags};

use crate::context::{self, Context};
use crate::output;

/// Write a first devcontainer.json that suits what this folder holds
#[derive(Debug, Args)]
pub struct Init {}

impl Init {
    pub fn run(&self, context: &Context) -> Result<()> {
        if context::has_config(&context.here) {
            let report = Report::new(format!("{} has a devcontainer.json already", context.here.display()));
            return Err(report.or_hint("`lbox config` shows it"));
        }
        let folder = context.here.join(".devcontainer");
        let path = folder.join("devcontainer.json");
        let text = lbox_plan::starter(&context.here);
        // A box may have left a symlink under either name.
        let write = || {
            fs::create_dir_all(&folder)?;
            let folder = rustix::fs::open(
                &folder,
                OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            File::create_new(fd_path(&folder).join("devcontainer.json"))?.write_all(text.as_bytes())
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;

        let has_box = context.box_dir(&context.here).record()?.is_some();
        let next = if has_box { "lbox rebuild" } else { "lbox open ." };
        output::step(format!("Wrote {}\nLook it over, then run `{next}`", path.display()));
        Ok(())
    }
}
