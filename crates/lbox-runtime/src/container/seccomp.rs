//! The system calls that a box may make.
//!
//! The launcher takes on the most that any container gets, from the filters that `seccomp/build.rs`
//! has made. Each container then gives up some more.

use lbox_base::{Context, Result};
use nix::libc::ENOSYS;
use serde_json::{Value, json};

const FILTERS: [&[u8]; 2] = [
    include_bytes!(concat!(env!("OUT_DIR"), "/calls.bpf")),
    include_bytes!(concat!(env!("OUT_DIR"), "/arguments.bpf")),
];

/// What profilers, record-and-replay debuggers and checkpointing need besides.
const WIDE: &str = include_str!("../../seccomp/wide.txt");

/// The 32-bit programs that this machine can also run.
const COMPATIBLE: &str = if cfg!(target_arch = "x86_64") { "SCMP_ARCH_X86" } else { "SCMP_ARCH_ARM" };

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Seccomp {
    Default,
    /// The most that `privileged` or `seccomp=unconfined` gives.
    Wide,
}

impl Seccomp {
    pub(super) fn json(self) -> Value {
        let wide = if self == Self::Wide { "" } else { WIDE };
        // No filter can see the flags of `clone3`, and one of them leaves the anchors behind.
        let refused: Vec<_> = wide.split_whitespace().chain(["clone3"]).collect();
        json!({
            "defaultAction": "SCMP_ACT_ALLOW",
            "architectures": [COMPATIBLE],
            "syscalls": [{ "action": "SCMP_ACT_ERRNO", "errnoRet": ENOSYS, "names": refused }],
        })
    }
}

/// Binds this process and all that it starts.
pub(super) fn restrict_launcher() -> Result<()> {
    FILTERS.into_iter().try_for_each(lbox_sys::load_filter).context("cannot load a seccomp filter")
}
