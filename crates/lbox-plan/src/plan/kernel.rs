//! A container's capabilities, limits and kernel settings.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// What the box's processes may ask of the kernel. None of it reaches past the box.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// Upper-case names without `CAP_`, or `ALL`.
    pub cap_add: BTreeSet<String>,
    pub cap_drop: BTreeSet<String>,
    /// All capabilities in the box, and the wider seccomp filter.
    pub privileged: bool,
    /// `seccomp=unconfined`: the wider seccomp filter.
    pub wide_seccomp: bool,
    pub no_new_privileges: bool,
    pub read_only_root: bool,
    /// Its processes keep the host user's groups, and cannot have the image's. Only a grant sets this.
    #[serde(default)]
    pub host_groups: bool,
    pub shm_size: Option<u64>,
    pub ulimits: Vec<Ulimit>,
    pub resources: crate::Resources,
    /// Only settings that belong to the box's own namespaces.
    pub sysctls: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ulimit {
    /// As Docker names it: `nofile`, `memlock`.
    pub name: String,
    /// `u64::MAX` is unlimited.
    pub soft: u64,
    pub hard: u64,
}
