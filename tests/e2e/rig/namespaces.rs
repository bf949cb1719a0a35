//! Mount and network namespaces for the calling thread, and so for the threads and processes that it starts.
//!
//! ```text
//! the test's host                         its internet
//! 127.0.0.1, 192.0.2.2/24  <-- veth -->   192.0.2.1, all of 203.0.113.0/24, 2001:db8:1::10
//! ```
//! There is no default route, so nothing else can be dialled.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};

use super::Run;

/// The host's own address on its LAN.
pub const HOST_ADDRESS: &str = "192.0.2.2";
/// Another machine on the host's LAN. Listen on it inside `World::on_internet`.
pub const NEIGHBOUR_ADDRESS: &str = "192.0.2.1";
/// An address in none of the host's subnets. Listen on it inside `World::on_internet`.
pub const PUBLIC_ADDRESS: &str = "203.0.113.10";
pub const PUBLIC_ADDRESS_6: &str = "2001:db8:1::10";

/// Dropping this takes the thread back to where it was.
#[derive(Debug)]
pub(super) struct Namespaces {
    outer_mounts: File,
    outer_network: File,
    outer_folder: PathBuf,
    network: File,
    internet: File,
}

impl Namespaces {
    pub fn enter() -> Self {
        let (outer_mounts, outer_network) = (current("mnt"), current("net"));
        let outer_folder = std::env::current_dir().unwrap();
        unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET).expect("these tests must run as root");
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
        let internet = current("net");
        unshare(CloneFlags::CLONE_NEWNET).unwrap();
        let entered = Self { outer_mounts, outer_network, outer_folder, network: current("net"), internet };
        entered.connect();
        entered
    }

    fn connect(&self) {
        let internet = format!("/proc/{}/fd/{}", std::process::id(), self.internet.as_raw_fd());
        ip(&format!(
            "link set lo up
             link add eth0 type veth peer name eth0 netns {internet}
             address add {HOST_ADDRESS}/24 dev eth0
             address add 2001:db8::2/64 dev eth0 nodad
             link set eth0 up
             route add 203.0.113.0/24 via {NEIGHBOUR_ADDRESS}
             route add 2001:db8:1::/64 via 2001:db8::1"
        ));
        self.on_internet(|| {
            ip(&format!(
                "link set lo up
                 address add 203.0.113.1/24 dev lo
                 address add {PUBLIC_ADDRESS_6}/128 dev lo nodad
                 address add {NEIGHBOUR_ADDRESS}/24 dev eth0
                 address add 2001:db8::1/64 dev eth0 nodad
                 link set eth0 up"
            ));
        });
    }

    pub fn on_internet<T>(&self, work: impl FnOnce() -> T) -> T {
        setns(&self.internet, CloneFlags::CLONE_NEWNET).unwrap();
        let result = work();
        setns(&self.network, CloneFlags::CLONE_NEWNET).unwrap();
        result
    }

    /// The inode numbers of both network namespaces.
    pub fn networks(&self) -> [u64; 2] {
        [&self.network, &self.internet].map(|namespace| namespace.metadata().unwrap().ino())
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        // Threads started since share this one's root and folder, which `setns` refuses.
        unshare(CloneFlags::CLONE_FS).unwrap();
        setns(&self.outer_mounts, CloneFlags::CLONE_NEWNS).unwrap();
        setns(&self.outer_network, CloneFlags::CLONE_NEWNET).unwrap();
        std::env::set_current_dir(&self.outer_folder).unwrap();
    }
}

const NONE: Option<&str> = None;

fn current(kind: &str) -> File {
    File::open(format!("/proc/thread-self/ns/{kind}")).unwrap()
}

fn ip(commands: &str) {
    Run::new("ip").args(["-batch", "-"]).stdin(format!("{commands}\n")).ok();
}

/// Covers a folder with an empty one, through which `keep` still shows if it lies below.
pub(super) fn mount_empty(folder: &str, mode: &str, keep: &[&Path]) {
    let kept = keep.iter().filter(|path| path.starts_with(folder));
    let kept: Vec<_> = kept.map(|path| (path, File::open(path).unwrap())).collect();
    mount(Some("tmpfs"), folder, Some("tmpfs"), MsFlags::empty(), Some(&*format!("mode={mode}"))).unwrap();
    for (path, opened) in kept {
        fs::create_dir_all(path).unwrap();
        let source = format!("/proc/self/fd/{}", opened.as_raw_fd());
        mount(Some(&*source), *path, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE).unwrap();
    }
}

/// Shows `lower` at `target`, with every change kept in `scratch`.
pub(super) fn mount_changeable(lower: &Path, target: &Path, scratch: &Path) {
    let (upper, work) = (scratch.join("upper"), scratch.join("work"));
    for folder in [&upper, &work, target] {
        fs::create_dir_all(folder).unwrap();
    }
    let options =
        format!("lowerdir={},upperdir={},workdir={}", lower.display(), upper.display(), work.display());
    mount(Some("overlay"), target, Some("overlay"), MsFlags::empty(), Some(&*options)).unwrap();
}

/// Covers `/dev/fuse` with a node of this world's own. Most machines give it mode 666.
pub(super) fn mount_fuse_device(node: &str, mode: &str) {
    Run::new("mknod").args(["-m", mode, node, "c", "10", "229"]).ok();
    mount(Some(node), "/dev/fuse", NONE, MsFlags::MS_BIND, NONE).expect("these tests need /dev/fuse");
}

/// Makes mounts propagate as they do under systemd. They are already cut off from the machine's.
pub(super) fn share_mounts() {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SHARED, NONE).unwrap();
}
