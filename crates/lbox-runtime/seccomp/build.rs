//! The build script. It compiles the seccomp filters of every box, which would add 8 ms to each start.

use std::env;
use std::error::Error;
use std::fs::File;
use std::path::Path;

use libseccomp::error::SeccompError;
use libseccomp::{
    ScmpAction, ScmpArch, ScmpArgCompare, ScmpCompareOp, ScmpFilterContext, ScmpSyscall, check_version,
};

const LISTS: [&str; 2] = [include_str!("allowed.txt"), include_str!("wide.txt")];

/// Calls that may have only the flags of Linux 6: the name, the argument with the flags, and those flags.
///
/// Since Linux 7, each has a flag for a mount namespace that is no copy of the caller's. That one would
/// lack the anchors; see `fs::Anchors`.
const KNOWN_FLAGS: [(&str, u32, i32); 3] =
    [("unshare", 0, UNSHARE), ("open_tree", 2, OPEN_TREE), ("fsmount", 1, FSMOUNT_CLOEXEC)];
const UNSHARE: i32 = libc::CLONE_FILES
    | libc::CLONE_FS
    | libc::CLONE_NEWCGROUP
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWTIME
    | libc::CLONE_NEWUSER
    | libc::CLONE_NEWUTS
    | libc::CLONE_SIGHAND
    | libc::CLONE_SYSVSEM
    | libc::CLONE_THREAD
    | libc::CLONE_VM;
const OPEN_TREE: i32 = libc::AT_EMPTY_PATH
    | libc::AT_NO_AUTOMOUNT
    | libc::AT_RECURSIVE
    | libc::AT_SYMLINK_NOFOLLOW
    | libc::O_CLOEXEC
    | libc::OPEN_TREE_CLONE.cast_signed();
const FSMOUNT_CLOEXEC: i32 = 1;

fn main() -> Result<(), Box<dyn Error>> {
    // A machine's own programs, and the 32-bit ones that it can also run.
    let kinds = match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "x86_64" => [ScmpArch::X8664, ScmpArch::X86],
        "aarch64" => [ScmpArch::Aarch64, ScmpArch::Arm],
        other => return Err(format!("lbox runs on x86_64 and aarch64, not on {other}").into()),
    };
    let folder = env::var("OUT_DIR")?;
    for (name, filter) in [("calls.bpf", calls(kinds)?), ("arguments.bpf", arguments(kinds)?)] {
        filter.export_bpf(File::create(Path::new(&folder).join(name))?)?;
    }
    println!("cargo::rerun-if-changed=seccomp");
    Ok(())
}

fn calls(kinds: [ScmpArch; 2]) -> Result<ScmpFilterContext, SeccompError> {
    // Programs take "not implemented" as the sign to fall back to an older call.
    let mut filter = new_filter(ScmpAction::Errno(libc::ENOSYS), kinds)?;
    // The kernel loads a tree four times as fast as a list. Earlier versions make faulty trees.
    if check_version((2, 5, 4).into())? {
        filter.set_ctl_optimize(2)?;
    }
    let lines = LISTS.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with('#'));
    for call in lines.flat_map(str::split_whitespace).flat_map(ScmpSyscall::from_name) {
        filter.add_rule(ScmpAction::Allow, call)?;
    }
    Ok(filter)
}

/// This is a filter of its own because an allow list cannot say "all but one".
fn arguments(kinds: [ScmpArch; 2]) -> Result<ScmpFilterContext, SeccompError> {
    let mut filter = new_filter(ScmpAction::Allow, kinds)?;
    // The kernel reads only the low half of an `int`, so callers may leave anything in the other.
    let mut refuse = |name, (argument, mask, value): (u32, i32, i32), error| {
        let [mask, value] = [mask, value].map(|half| half.cast_unsigned().into());
        let condition = ScmpArgCompare::new(argument, ScmpCompareOp::MaskedEqual(mask), value);
        let call = ScmpSyscall::from_name(name)?;
        filter.add_rule_conditional(ScmpAction::Errno(error), call, &[condition]).map(drop)
    };
    // vsock ignores network namespaces, so it would lead around the gateway. This also refuses the
    // 32-bit `socketcall` route to `socket`, whose arguments no filter can see.
    refuse("socket", (0, !0, libc::AF_VSOCK), libc::EAFNOSUPPORT)?;
    for (name, argument, known) in KNOWN_FLAGS {
        for flag in (0..32).map(|bit| 1 << bit).filter(|flag| known & flag == 0) {
            refuse(name, (argument, flag, flag), libc::EINVAL)?;
        }
    }
    Ok(filter)
}

fn new_filter(otherwise: ScmpAction, kinds: [ScmpArch; 2]) -> Result<ScmpFilterContext, SeccompError> {
    let mut filter = ScmpFilterContext::new(otherwise)?;
    filter.remove_arch(ScmpArch::Native)?.add_arch(kinds[0])?.add_arch(kinds[1])?;
    Ok(filter)
}
