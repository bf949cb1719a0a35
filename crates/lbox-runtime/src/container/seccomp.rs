//! The system calls that a box may make.

use lbox_base::{Context, Result};
use libseccomp::error::SeccompError;
use libseccomp::{ScmpAction, ScmpArch, ScmpArgCompare, ScmpCompareOp, ScmpFilterContext, ScmpSyscall};
use nix::libc::{AF_VSOCK, EAFNOSUPPORT, ENOSYS};
use serde_json::{Value, json};

const ALLOWED: &str = include_str!("syscalls.txt");

/// What profilers, record-and-replay debuggers and checkpointing need besides.
const WIDE: &[&str] =
    &["bpf", "fanotify_init", "migrate_pages", "move_pages", "perf_event_open", "userfaultfd", "vmsplice"];

/// The 32-bit programs that this machine can also run.
#[cfg(target_arch = "x86_64")]
const COMPATIBLE: (ScmpArch, &str) = (ScmpArch::X86, "SCMP_ARCH_X86");
#[cfg(target_arch = "aarch64")]
const COMPATIBLE: (ScmpArch, &str) = (ScmpArch::Arm, "SCMP_ARCH_ARM");

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Seccomp {
    Default,
    /// The most that `privileged` or `seccomp=unconfined` gives.
    Wide,
}

impl Seccomp {
    pub(super) fn json(self) -> Value {
        let listed = ALLOWED.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
        let extra = if self == Self::Wide { WIDE } else { &[] };
        let names: Vec<_> = listed.chain(extra.iter().copied()).collect();
        json!({
            // Programs take "not implemented" as the sign to fall back to an older call.
            "defaultAction": "SCMP_ACT_ERRNO",
            "defaultErrnoRet": ENOSYS,
            "architectures": [COMPATIBLE.1],
            "syscalls": [{ "action": "SCMP_ACT_ALLOW", "names": names }],
        })
    }
}

/// Refuses vsock to this process and all that it starts. It ignores network namespaces, so it would
/// lead around the gateway.
///
/// This is a filter of its own because an allow list cannot say "all but one". It also refuses the
/// 32-bit `socketcall` route to `socket`, whose arguments no filter can see.
pub(super) fn close_vsock() -> Result<()> {
    let load = || -> Result<(), SeccompError> {
        let mut filter = ScmpFilterContext::new(ScmpAction::Allow)?;
        filter.add_arch(COMPATIBLE.0)?.set_ctl_nnp(false)?;
        // The kernel reads only the low half of the argument.
        let family = ScmpArgCompare::new(
            0,
            ScmpCompareOp::MaskedEqual(u32::MAX.into()),
            AF_VSOCK.cast_unsigned().into(),
        );
        filter.add_rule_conditional(
            ScmpAction::Errno(EAFNOSUPPORT),
            ScmpSyscall::from_name("socket")?,
            &[family],
        )?;
        filter.load()
    };
    load().context("cannot load a seccomp filter")
}
