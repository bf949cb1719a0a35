//! `lbox ls`.

mod services;

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanBytes;
use lbox_base::Result;
use lbox_supervisor::Running;
use serde::Serialize;

use crate::context::Context;
use crate::output;

/// List your boxes
#[derive(Debug, Args)]
pub struct Ls {
    /// List the services of Compose projects, or only those of this name
    #[arg(long, value_name = "NAME")]
    service: Option<Option<String>>,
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
    /// In bytes, if the box has ever used its Podman.
    #[serde(rename = "engineSize")]
    engine_size: Option<u64>,
}

impl Ls {
    pub fn run(&self, context: &Context) -> Result<()> {
        if let Some(name) = &self.service {
            return services::list(context, name.as_deref(), self.json);
        }
        let mut entries = Vec::new();
        for (dir, record) in context.boxes()? {
            let running = Running::find(&dir)?;
            if !dir.is_run() && crate::context::moved::is_astray(context, &dir, &record) {
                output::advice(&crate::context::moved::folder_is_gone(&record));
            }
            entries.push(Entry {
                name: record.name,
                status: if running.is_some() { "running" } else { "stopped" },
                image: record.image,
                folder: record.project.folder,
                created: record.created,
                engine_size: dir.engine_size().inspect_err(output::advice).unwrap_or_default(),
                pid: running.and_then(|running| running.pid()).map(|pid| pid.as_raw_pid()),
            });
        }
        if self.json {
            return output::json(&entries);
        }
        let row = |entry: Entry| {
            let size = entry.engine_size.map_or("-".into(), |size| HumanBytes(size).to_string());
            [entry.name, entry.status.into(), entry.image, size, entry.folder.display().to_string()]
        };
        output::table(["NAME", "STATUS", "IMAGE", "PODMAN", "FOLDER"], entries.into_iter().map(row))
    }
}
