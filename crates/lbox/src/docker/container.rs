//! A box, as Docker would know it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use lbox_base::text::short_hash;
use lbox_base::{Report, Result};
use lbox_supervisor::Running;
use lbox_supervisor::boxes::{BoxDir, Record};

use super::filter::Subject;
use crate::context::Context;

pub const SHORT_ID: usize = 12;

#[derive(Debug, Clone)]
pub struct Container {
    /// A rebuild changes it, as it would with Docker.
    pub id: String,
    pub dir: BoxDir,
    pub record: Record,
}

impl Container {
    pub fn new((dir, record): (BoxDir, Record)) -> Self {
        Self {
            id: short_hash(format!("{} {} {}", dir.id(), record.created, record.generation), 64),
            dir,
            record,
        }
    }

    pub fn all(context: &Context) -> Result<Vec<Self>> {
        Ok(context.boxes()?.into_iter().map(Self::new).collect())
    }

    /// By `NAME`, `/NAME` or the start of an id. A whole id comes first, since a project chooses its name.
    pub fn find(context: &Context, wanted: &str) -> Result<Self> {
        let all = Self::all(context)?;
        let name = wanted.strip_prefix('/').unwrap_or(wanted);
        let exact = all.iter().find(|one| one.id == wanted || one.id[..SHORT_ID] == *wanted);
        let mut by_start = all.iter().filter(|one| !wanted.is_empty() && one.id.starts_with(wanted));
        let found = match exact.or_else(|| all.iter().find(|one| one.record.name == name)) {
            Some(found) => Ok(found),
            None => match (by_start.next(), by_start.next()) {
                (Some(found), None) => Ok(found),
                (Some(_), Some(_)) => Err(format!("more than one container's id starts with {wanted}")),
                (None, _) => Err(format!("No such container: {wanted}")),
            },
        };
        found.cloned().map_err(|message| Report::new(message).or_hint("`lbox ls` lists your boxes"))
    }

    pub fn running(&self) -> Result<Option<Running>> {
        Running::find(&self.dir)
    }

    /// What Dev Containers finds a folder's container by. An image's labels could claim another folder.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let project = &self.record.project;
        let config = project.config.as_ref().map(|config| ("devcontainer.config_file", &config.path));
        let labels = [("devcontainer.local_folder", &project.folder)].into_iter().chain(config);
        labels.map(|(name, path)| (name.into(), path.to_string_lossy().into())).collect()
    }

    pub fn subject<'a>(&'a self, state: &'a str) -> Subject<'a> {
        Subject {
            id: &self.id,
            name: &self.record.name,
            image: &self.record.image,
            state,
            labels: self.labels(),
        }
    }

    /// Each project has volumes of its own, and Docker has one list.
    pub fn volume_name(&self, name: &str) -> String {
        format!("{}_{name}", self.record.name)
    }
}

pub fn status(is_running: bool) -> &'static str {
    if is_running { "running" } else { "exited" }
}

/// Docker writes "never" as the year 1.
pub fn timestamp(time: Option<SystemTime>) -> String {
    time.map_or("0001-01-01T00:00:00Z".into(), |time| humantime::format_rfc3339_nanos(time).to_string())
}
