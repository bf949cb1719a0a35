//! What is mounted in the workspace stays in place, whichever mount namespace a box moves to.

use super::{on_host, repository};
use crate::rig::World;

/// Leaves the workspace's mounts behind in each way that Linux has, and then renames each of its arguments
/// there and back. Prints a line for each way, with what came of each rename.
const RENAME: &str = r#"
import ctypes, errno, os, sys
libc, workspace = ctypes.CDLL(None, use_errno=True), os.open(".", os.O_RDONLY)
PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}[os.uname().machine]
OPEN_TREE, FSOPEN, FSCONFIG, FSMOUNT, CLONE3 = 428, 430, 431, 432, 435
NEW_USER, NEW_MOUNTS, BIND, DETACH, AS_NAMESPACE = 0x10000000, 0x20000, 0x1000, 2, 2

def ok(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result
def pivot():
    ok(libc.mount(b"/dev/shm", b"/tmp", None, BIND, None))
    os.chdir("/tmp")
    ok(libc.syscall(PIVOT_ROOT, b".", b"."))
    ok(libc.umount2(b".", DETACH))
def unshare():
    ok(libc.unshare(0x100000))
def clone3():
    if ok(libc.syscall(CLONE3, (ctypes.c_uint64 * 11)(1 << 37, 0, 0, 0, 17), 88)):
        os.wait()
        os._exit(0)
def open_tree():
    ok(libc.setns(ok(libc.syscall(OPEN_TREE, -100, b"/dev/shm", AS_NAMESPACE)), 0))
def fsmount():
    config = ok(libc.syscall(FSOPEN, b"tmpfs", 0))
    ok(libc.syscall(FSCONFIG, config, 6, None, None, 0))
    ok(libc.setns(ok(libc.syscall(FSMOUNT, config, AS_NAMESPACE, 0)), 0))
def rename(name):
    for old, new in (name, "moved"), ("moved", name):
        os.rename(old, new, src_dir_fd=workspace, dst_dir_fd=workspace)
def failure(step, *arguments):
    try:
        step(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]

for way in pivot, unshare, clone3, open_tree, fsmount:
    if os.fork() == 0:
        ok(libc.unshare(NEW_USER | NEW_MOUNTS))
        refused = failure(way)
        results = [refused] if refused else [failure(rename, name) or "renamed" for name in sys.argv[1:]]
        print(way.__name__, *results, flush=True)
        os._exit(0)
    os.wait()
"#;

#[test]
fn p7_no_mount_namespace_lets_a_box_rename_git_a_mask_or_a_masks_folder() {
    let world = World::new();
    let project = repository(&world, "app");
    project.write("rename.py", RENAME);
    project.write(".lboxignore", "/.env\n/deep/key\n");
    project.write(".env", "");
    project.write("deep/key", "");
    let rename = "python3 rename.py .git .env deep";

    // The control: plain mounts do not hold. Before Linux 7, there is only the first way.
    let mount = "for path in .git .env deep; do mount --bind $path $path; done";
    let plain = on_host(&project, &format!("unshare -Urm sh -ec '{mount}; {rename}'"));
    assert!(plain.starts_with("pivot renamed renamed renamed\n"), "{plain}");
    let renames = |line: &&str| line.ends_with("renamed renamed renamed") || line.ends_with("EINVAL");
    assert_eq!(plain.lines().filter(renames).count(), 5, "{plain}");

    let held = "pivot EBUSY EBUSY EBUSY\nunshare EINVAL\nclone3 ENOSYS\nopen_tree EINVAL\nfsmount EINVAL\n";
    project.lbox(["up"]).ok();
    assert_eq!(project.sh(rename).ok().stdout, held);
    assert_eq!(project.lbox(["run", "--", "sh", "-c", rename]).ok().stdout, held);
}
