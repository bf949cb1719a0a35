//! Programs that are brought into a box while it runs.
//!
//! A mount that arrives by propagation is not locked, so a privileged box could make it writable.
//! Each tool is therefore an overlay with no upper layer, which no mount flag can make writable.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lbox_base::{Context, Result};
use lbox_runtime::fs::{Mount, Overlay, Stage};
use lbox_runtime::ids::HOST_USER;
use rustix::fs::OFlags;
use rustix::mount::{MountPropagationFlags, mount_change};

use crate::Tool;

const SHELF: &str = "tools";

#[derive(Debug)]
pub(crate) struct Tools {
    /// A shared mount, whose copy in the box follows it.
    shelf: PathBuf,
    mounted: BTreeMap<String, Tool>,
}

impl Tools {
    pub(super) fn create(stage: &Stage) -> Result<Self> {
        let shelf = stage.dir(SHELF)?;
        Mount::tmpfs((HOST_USER, HOST_USER), 0o755, None, false)?.attach_at(&shelf)?;
        mount_change(&shelf, MountPropagationFlags::SHARED).context("cannot share a mount")?;
        Ok(Self { shelf, mounted: BTreeMap::new() })
    }

    pub(super) fn for_box(&self) -> Result<Mount> {
        std::fs::File::open(&self.shelf)
            .and_then(Mount::bind_open)
            .context("cannot bind the tools")?
            .read_only()
    }

    pub fn has_editor(&self) -> bool {
        self.mounted.contains_key("editor")
    }

    pub fn mount(&mut self, stage: &Stage, tool: Tool) -> Result<()> {
        if self.mounted.get(&tool.name) == Some(&tool) {
            return Ok(());
        }
        lbox_base::in_use::hold(&tool.layers);
        let whole =
            Overlay { layers: &tool.layers, upper: None }.mount(stage, &format!("tool-{}", tool.name))?;
        let part = whole.open_at(&tool.folder, OFlags::PATH | OFlags::DIRECTORY).and_then(Mount::bind_open);
        let part = part.with_context(|| format!("cannot mount {}", tool.folder.display()))?;
        part.read_only()?.attach_at(&stage.dir(&format!("{SHELF}/{}", tool.name))?)?;
        self.mounted.insert(tool.name.clone(), tool);
        Ok(())
    }
}
