//! A log for each sibling, so that a flood from one pushes out nothing of another's.

use std::collections::BTreeMap;
use std::io::PipeWriter;
use std::os::fd::BorrowedFd;

use lbox_base::{Dirs, Result};

use crate::boxes::BoxDir;
use crate::process::Log;

#[derive(Debug, Default)]
pub(crate) struct ServiceLogs(BTreeMap<String, Log>);

impl ServiceLogs {
    /// Opens a sibling's log, and gives the pipe for its container's output.
    pub fn open(&mut self, dir: &BoxDir, name: &str) -> Result<PipeWriter> {
        let paths = dir.service_logs(name);
        paths[1].parent().map_or(Ok(()), Dirs::create_private)?;
        let mut log = Log::at(paths)?;
        let output = log.source("box")?;
        self.0.insert(name.into(), log);
        Ok(output)
    }

    pub fn of(&mut self, name: &str) -> Option<&mut Log> {
        self.0.get_mut(name)
    }

    pub fn pipes(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.0.values().flat_map(Log::pipes)
    }

    pub fn collect(&mut self) {
        self.0.values_mut().for_each(Log::collect);
    }
}
