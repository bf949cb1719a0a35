//! `lbox ls`.

use std::path::PathBuf;

use clap::Args;
use lbox_base::Result;
use lbox_supervisor::Running;
use serde::Serialize;

use crate::context::Context;
use crate::output;

/// List your boxes
#[derive(Debug, Args)]
pub struct Ls {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    status: &'static str,
    image: String,
    folder: PathBuf,
    created: String,
    /// The supervisor's.
    pid: Option<i32>,
}

impl Ls {
    pub fn run(&self, context: &Context) -> Result<()> {
        let mut entries = Vec::new();
        for (dir, record) in context.boxes()? {
            let running = Running::find(&dir)?;
            entries.push(Entry {
                name: record.name,
                status: if running.is_some() { "running" } else { "stopped" },
                image: record.image,
                folder: record.project.folder,
                created: record.created,
                pid: running.and_then(|running| running.pid()).map(|pid| pid.as_raw_pid()),
            });
        }
        if self.json {
            return output::json(&entries);
        }
        let row =
            |entry: Entry| [entry.name, entry.status.into(), entry.image, entry.folder.display().to_string()];
        output::table(["NAME", "STATUS", "IMAGE", "FOLDER"], entries.into_iter().map(row))
    }
}
