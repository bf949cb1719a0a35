//! What a start owes to the project's other boxes, which share its folder and its grants.

use lbox_base::{Dirs, Report, Result};
use lbox_plan::Project;
use lbox_supervisor::boxes::{BoxDir, Record};

use super::Starter;

impl Starter<'_> {
    /// The box whose limits a new configuration may not loosen unasked: the old one, or else the project's
    /// newest, since a box could have written the configuration since.
    pub(super) fn forerunner(&self) -> Result<Option<Record>> {
        if self.record.is_some() {
            return Ok(self.record.clone());
        }
        let others = self.dir.others()?.into_iter().map(|(_, record)| record);
        Ok(others.max_by(|one, other| one.created.cmp(&other.created)))
    }
}

/// Fails while another box could change what `initializeCommand` runs.
pub fn refuse_writers(dirs: &Dirs, project: &Project) -> Result<()> {
    let others = BoxDir::of_project(dirs, project).others()?;
    let writer = others.iter().find(|(dir, record)| !record.project.review && dir.has_supervisor());
    writer.map_or(Ok(()), |(_, Record { name, .. })| {
        let report = Report::new(format!("the running box {name} could change what initializeCommand runs"));
        Err(report.or_hint(format!("run `lbox stop {name}` first, or start that box with --review")))
    })
}

/// Whether another box may need a grant that this one does not ask for.
pub fn any_differs(dirs: &Dirs, project: &Project) -> Result<bool> {
    let differs = |other: &Project| (&other.config, &other.image) != (&project.config, &project.image);
    Ok(BoxDir::of_project(dirs, project).others()?.iter().any(|(_, record)| differs(&record.project)))
}
