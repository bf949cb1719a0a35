//! Changes of the network's mode and rules. They are found by comparing, since settings and profiles
//! are also edited by hand.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

use lbox_base::Result;
use lbox_base::stored::Stored;
use serde::{Deserialize, Serialize};

use crate::{Event, RuleList, files};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    pub mode: String,
    pub allow: BTreeSet<String>,
    pub deny: BTreeSet<String>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { mode: "open".into(), allow: BTreeSet::new(), deny: BTreeSet::new() }
    }
}

impl Stored for Rules {
    const VERSION: u32 = 1;
}

impl Rules {
    /// Adds to the record at `path` whatever has changed since the last call.
    pub fn note_changes(&self, path: &Path) -> Result<()> {
        let file = path.with_extension("rules.json");
        let (before, now) = (Self::load(&file)?.unwrap_or_default(), SystemTime::now());
        if before == *self {
            return Ok(());
        }
        let mut events = Vec::new();
        if before.mode != self.mode {
            events.push((now, Event::Mode { mode: self.mode.clone() }));
        }
        for (list, old, new) in
            [(RuleList::Allow, &before.allow, &self.allow), (RuleList::Deny, &before.deny, &self.deny)]
        {
            let change =
                |rule: &String| (now, Event::Rule { list, rule: rule.clone(), removed: old.contains(rule) });
            events.extend(old.symmetric_difference(new).map(change));
        }
        files::append_all(path, &events)?;
        self.save(&file)
    }
}
