//! A project's lists, and lbox's copy of them. A box can edit the former, so both hold until the user
//! agrees to drop what only the copy has.

use std::collections::HashSet;
use std::path::Path;

use lbox_base::stored::Stored;
use lbox_base::text::one_line;
use lbox_base::{Dirs, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::patterns::{covers, rules};
use super::{Mask, Patterns, stored};
use crate::error::Error;
use crate::host_path::Resolved;
use crate::{ConfigFile, Host, Project};

pub const IGNORE_FILE: &str = ".lboxignore";
const MAX_SIZE: usize = 64 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MaskLists {
    pub hidden: Vec<String>,
    pub read_only: Vec<String>,
}

impl Stored for MaskLists {
    const VERSION: u32 = 1;
}

impl MaskLists {
    /// The project's, the kept ones and the user's own.
    pub fn in_force(project: &Project, host: &Host) -> Result<Self> {
        let mut lists = Self::written(project)?.with(&Self::kept(&host.dirs, &project.folder)?);
        lists.add(Mask::Hidden, &host.settings.hidden.join("\n"));
        lists.add(Mask::ReadOnly, &host.settings.read_only.join("\n"));
        Ok(lists)
    }

    /// What the project says now. A misshapen configuration is the planner's to report.
    pub fn written(project: &Project) -> Result<Self> {
        let mut lists = Self::default();
        let file = project.folder.join(IGNORE_FILE);
        match file.symlink_metadata() {
            Ok(found) if !found.is_file() => return Err(Error::NotAFile(file).into()),
            Ok(_) => lists.add(Mask::Hidden, &Resolved::linkless(&file).read_text(MAX_SIZE)?),
            Err(_) => {}
        }
        let properties = Value::from(project.config.as_ref().and_then(ConfigFile::properties));
        for (mask, key) in [(Mask::Hidden, "hidden"), (Mask::ReadOnly, "readOnly")] {
            let list = properties["customizations"]["lbox"][key].as_array().into_iter().flatten();
            lists.add(mask, &list.filter_map(Value::as_str).collect::<Vec<_>>().join("\n"));
        }
        // A faulty list must never be kept, or mending the file would not help.
        Patterns::new(&lists.hidden, &lists.read_only)?;
        Ok(lists)
    }

    pub fn kept(dirs: &Dirs, project: &Path) -> Result<Self> {
        Ok(Self::load(&stored(dirs, project, "lists"))?.unwrap_or_default())
    }

    pub fn keep(&self, dirs: &Dirs, project: &Path) -> Result<()> {
        let path = stored(dirs, project, "lists");
        path.parent().map_or(Ok(()), Dirs::create_private)?;
        self.save(&path)
    }

    /// These, and those of `older` that mask anything more.
    pub fn with(mut self, older: &Self) -> Self {
        older.each().for_each(|(mask, list)| self.add(mask, list));
        self
    }

    /// Each way in which `new` is looser, safe to print.
    pub fn loosened_by(&self, new: &Self) -> Vec<String> {
        let mut found = Vec::new();
        for (mask, list) in self.each().filter(|(mask, list)| !new.has(*mask, list)) {
            let now: Vec<_> = new.each().filter(|it| it.0 == mask).flat_map(|it| rules(it.1)).collect();
            let (before, kind, known) = (rules(list).collect::<Vec<_>>(), mask.name(), found.len());
            let [is_now, was] = [&now, &before].map(HashSet::<&&str>::from_iter);
            let removed = before.iter().filter(|rule| !rule.starts_with('!') && !is_now.contains(rule));
            found.extend(removed.map(|rule| format!("{rule} is no longer {kind}")));
            let excepted = now.iter().filter(|rule| rule.starts_with('!') && !was.contains(rule));
            found.extend(excepted.map(|rule| format!("{rule} is a new exception to what is {kind}")));
            if found.len() == known {
                found.push(format!("the patterns for what is {kind} are arranged differently"));
            }
        }
        found.iter().map(|line| one_line(line)).collect()
    }

    pub(crate) fn add(&mut self, mask: Mask, list: &str) {
        if rules(list).any(|rule| !rule.starts_with('!')) && !self.has(mask, list) {
            let lists = if mask == Mask::Hidden { &mut self.hidden } else { &mut self.read_only };
            lists.push(rules(list).collect::<Vec<_>>().join("\n"));
        }
    }

    fn has(&self, mask: Mask, list: &str) -> bool {
        self.each().any(|(own, text)| own == mask && covers(text, list))
    }

    fn each(&self) -> impl Iterator<Item = (Mask, &str)> {
        let hidden = self.hidden.iter().map(|list| (Mask::Hidden, list.as_str()));
        hidden.chain(self.read_only.iter().map(|list| (Mask::ReadOnly, list.as_str())))
    }
}
