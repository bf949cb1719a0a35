//! Which capabilities root has in a box. All of them count only in the box's own namespaces.

use std::collections::BTreeSet;

use lbox_base::{Context, Report, Result};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use serde::{Deserialize, Serialize};

/// Podman's defaults.
const DEFAULT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::NET_BIND_SERVICE)
    .union(CapabilitySet::SETFCAP)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETPCAP)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SYS_CHROOT);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Capabilities(u64);

impl Capabilities {
    /// Docker's rule: `ALL` on either side moves the starting point, and single names then apply.
    pub fn new(add: &BTreeSet<String>, drop: &BTreeSet<String>, privileged: bool) -> Result<Self> {
        let every = CapabilitySet::all().iter_names().map(|(_, one)| one).collect();
        let (added, dropped) = (named(add)?, named(drop)?);
        let set = match (privileged, add.contains("ALL"), drop.contains("ALL")) {
            (true, ..) => every,
            (_, true, _) => every - dropped,
            (_, _, true) => added,
            _ => (DEFAULT - dropped) | added,
        };
        Ok(Self(set.bits()))
    }

    fn set(self) -> CapabilitySet {
        CapabilitySet::from_bits_retain(self.0)
    }

    /// The OCI names of what the init starts with. It needs the defaults to start and end processes.
    pub(super) fn for_init(self) -> Vec<String> {
        (self.set() | DEFAULT).iter_names().map(|(name, _)| format!("CAP_{name}")).collect()
    }

    /// Limits every program that this process starts. The process itself keeps what it has.
    pub(crate) fn limit_children(self) -> Result<()> {
        for unwanted in (0..64).map(|bit| 1 << bit).filter(|bit| self.0 & bit == 0) {
            match remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(unwanted)) {
                // The kernel has no capability of this number.
                Err(Errno::INVAL) => break,
                dropped => dropped.context("cannot drop a capability")?,
            }
        }
        Ok(())
    }
}

fn named(names: &BTreeSet<String>) -> Result<CapabilitySet> {
    let one = |name: &String| {
        CapabilitySet::from_name(name).ok_or_else(|| {
            Report::new(format!("there is no capability {name:?}")).or_hint("`man 7 capabilities` lists them")
        })
    };
    names.iter().filter(|name| *name != "ALL").map(one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_moves_the_starting_point() {
        let set = |add: &[&str], drop: &[&str]| {
            let names = |list: &[&str]| list.iter().map(ToString::to_string).collect();
            Capabilities::new(&names(add), &names(drop), false).map(Capabilities::set)
        };
        assert_eq!(
            set(&["SYS_PTRACE"], &["KILL"]),
            Ok((DEFAULT - CapabilitySet::KILL) | CapabilitySet::SYS_PTRACE)
        );
        assert_eq!(set(&["KILL"], &["ALL"]), Ok(CapabilitySet::KILL));
        let nearly_all = set(&["ALL"], &["KILL"]).unwrap();
        assert!(nearly_all.contains(CapabilitySet::SYS_ADMIN) && !nearly_all.contains(CapabilitySet::KILL));
        assert!(set(&["FLY"], &[]).is_err());
    }
}
