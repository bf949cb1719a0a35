//! The user's own mounts that hide or protect a part of the project hold in every service.
//!
//! A sibling often runs the project's code, which the box can change.

use std::path::{Path, PathBuf};

use lbox_base::Result;

use crate::planner::ledger::Ledger;
use crate::planner::wishes::Wishes;
use crate::{Mount, box_path};

/// Each with the path of the host that it covers.
pub(super) struct Guards(Vec<(PathBuf, Mount)>);

impl Guards {
    /// `mounts` are the dev container's, parents first.
    pub fn find(mounts: &[Mount], wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Self> {
        let personal = wishes.personal_mounts(ledger)?;
        let targets: Vec<_> = personal.iter().filter_map(|it| box_path::target(&it.target).ok()).collect();
        let guard = |(index, mount): (usize, &Mount)| {
            let mut above = mounts[..index].iter().rev();
            let (parent, below) =
                above.find_map(|it| Some((it, Path::new(&mount.target).strip_prefix(&it.target).ok()?)))?;
            Some((parent.bound()?.join(below), mount.clone()))
        };
        let own = mounts.iter().enumerate().filter(|(_, mount)| targets.contains(&mount.target));
        Ok(Self(own.filter_map(guard).collect()))
    }

    /// Puts each guard wherever a sibling's binds would show what it covers.
    pub fn lay_over(&self, mounts: &mut Vec<Mount>, ledger: &Ledger<'_>) {
        mounts.retain_mut(|mount| self.admit(mount, ledger));
        for (covered, guard) in &self.0 {
            let shown = |mount: &Mount| {
                let below = covered.strip_prefix(mount.bound()?).ok()?;
                let target = box_path::target(&format!("{}/{}", mount.target, below.display())).ok()?;
                Some(Mount { target, read_only: guard.read_only || mount.read_only, ..guard.clone() })
            };
            for laid in mounts.iter().filter_map(shown).collect::<Vec<_>>() {
                mounts.retain(|mount| mount.target != laid.target);
                mounts.push(laid);
            }
        }
        mounts.sort_by_key(|mount| box_path::depth(&mount.target));
    }

    /// A bind from inside a covered folder would pass under its guard.
    fn admit(&self, mount: &mut Mount, ledger: &Ledger<'_>) -> bool {
        let Some(source) = mount.bound() else { return true };
        let nearest = self.0.iter().rev().find(|(covered, _)| source.starts_with(covered));
        let Some((covered, guard)) = nearest.filter(|(covered, _)| covered != source) else { return true };
        if guard.bound() == Some(covered) {
            mount.read_only |= guard.read_only;
            return true;
        }
        let (source, target) = (source.display(), &guard.target);
        ledger.notice(format!("{source} is not mounted: your own mount at {target} hides it"));
        false
    }
}
