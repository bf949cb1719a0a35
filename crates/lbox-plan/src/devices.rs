//! The host's device nodes: which exist, which are never given, and how the user may open them.

use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{major, minor};
use rustix::process::{getegid, geteuid};

use crate::box_path;
use crate::error::Error;

/// Stands for every GPU, where a device's path could.
pub(crate) const GPU: &str = "gpu";
/// Passed as a folder, because a board that is flashed comes back under another number.
pub(crate) const USB: &str = "/dev/bus/usb";
const DRI: &str = "/dev/dri";

/// Every box has these.
const PLAIN: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// Folders in `/dev` that users can write to, or that lead to their processes.
const NOT_DEVICES: [&str; 4] = ["/dev/shm", "/dev/mqueue", "/dev/hugepages", "/dev/fd"];

const DISK: &str = "it gives raw access to a disk";
const MEMORY: &str = "it gives access to the host's memory, kernel or firmware";
const CONSOLE: &str = "it can read, or type into, your screen and terminals";
const NETWORK: &str = "it leads around the box's network policy";

/// How the paths below `/dev` start. Many of these have no fixed number.
const NEVER: [(&str, &str); 4] = [
    ("bsg btrfs-control loop mapper mtd ng nvme sd sg vd xvd", DISK),
    ("cpu/ iommu ipmi kmem kmsg mem nvram port snapshot vfio watchdog", MEMORY),
    ("console fb input/event input/mice input/mouse ptmx pts uhid uinput vcs", CONSOLE),
    ("vhost-vsock vsock", NETWORK),
];

/// One that is asked for.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Wanted {
    Gpu,
    Path { source: PathBuf, target: String, read_only: bool },
}

impl Wanted {
    /// As Docker's `--device` takes it: `SOURCE[:TARGET][:PERMISSIONS]`, or a CDI name.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text == GPU || text.contains(".com/gpu=") {
            return Ok(Self::Gpu);
        }
        let invalid = || Error::invalid("device", text, "`gpu`, or a path in /dev, as SOURCE[:TARGET]");
        // Names under /dev/serial/by-path have colons of their own.
        let is_permissions = |part: &str| !part.is_empty() && part.chars().all(|c| "rwm".contains(c));
        let (paths, permissions) =
            text.rsplit_once(':').filter(|(_, last)| is_permissions(last)).unwrap_or((text, "rw"));
        let (source, target) = paths.find(":/").map_or((paths, paths), |at| (&paths[..at], &paths[at + 1..]));
        let source = PathBuf::from(box_path::target(source).map_err(|_| invalid())?);
        if !source.starts_with("/dev") {
            return Err(invalid());
        }
        Ok(Self::Path { source, target: box_path::target(target)?, read_only: !permissions.contains('w') })
    }
}

/// Whether this lies where only root makes files.
pub(crate) fn is_in_dev(path: &Path) -> bool {
    path.starts_with("/dev") && !NOT_DEVICES.iter().any(|folder| path.starts_with(folder))
}

pub(crate) fn is_plain(path: &Path) -> bool {
    PLAIN.iter().any(|plain| path == Path::new(plain))
}

/// Why no box may have this, whether or not it exists now.
pub(crate) fn refusal(path: &Path) -> Option<&'static str> {
    let name = path.strip_prefix("/dev").ok().filter(|_| is_in_dev(path));
    let Some(name) = name.map(Path::to_string_lossy) else { return Some("it is no device") };
    if name.is_empty() {
        return Some("it holds every device; name those that you need");
    }
    let by_name = NEVER.iter().find(|(starts, _)| starts.split(' ').any(|start| name.starts_with(start)));
    by_name.map(|(_, why)| *why).or_else(|| match path.metadata().ok()? {
        found if found.is_dir() => None,
        found if found.file_type().is_block_device() => Some(DISK),
        found if found.file_type().is_char_device() => by_number(major(found.rdev()), minor(found.rdev())),
        _ => Some("it is no device"),
    })
}

/// The numbers are those of the kernel's `devices.txt`.
fn by_number(major: u32, minor: u32) -> Option<&'static str> {
    match (major, minor) {
        (21 | 90, _) | (10, 234 | 236 | 237) => Some(DISK),
        (1, 1 | 2 | 4 | 11) | (202, _) | (10, 130 | 144 | 196 | 231) => Some(MEMORY),
        (4, ..64) | (13, 32..) | (5 | 7 | 29 | 136..=143, _) | (10, 223 | 239) => Some(CONSOLE),
        (10, 241) => Some(NETWORK),
        _ => None,
    }
}

/// What a folder of devices stands for. A GPU's other nodes control the screen.
pub(crate) fn in_folder(folder: &Path) -> Vec<PathBuf> {
    entries(folder, if folder == Path::new(DRI) { "renderD" } else { "" })
}

pub(crate) fn gpus() -> Vec<PathBuf> {
    let dev = Path::new("/dev");
    [in_folder(DRI.as_ref()), entries(dev, "nvidia"), entries(dev, "kfd")].concat()
}

fn entries(folder: &Path, start: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
    let mut paths: Vec<_> = named.map(|entry| entry.path()).filter(|path| !path.is_dir()).collect();
    paths.sort();
    paths
}

/// What a device gives beyond its name, for the user who must approve it.
pub(crate) fn caution(path: &Path) -> &'static str {
    let starts = |start| path.to_string_lossy().starts_with(start);
    match () {
        () if path == Path::new(DRI) => " (its render nodes only)",
        () if starts("/dev/dri/card") => ", and so control the screen whenever your desktop does not",
        () if starts(USB) => ", with raw access to each USB device there that you may open, now or later",
        () if starts("/dev/hidraw") => ", which may be a keyboard or a security key",
        () if starts("/dev/snd") => ", and so record from your microphone",
        () if starts("/dev/video") || starts("/dev/v4l") => ", and so record from your camera",
        () => "",
    }
}

/// How the remote user, who has the host user's uid and gid, could open a device.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Own,
    /// Only with the host user's supplementary groups.
    ByGroup,
    Denied,
}

pub(crate) fn access(node: &Path) -> Access {
    let Ok(found) = node.metadata() else { return Access::Denied };
    let both = rustix::fs::Access::READ_OK | rustix::fs::Access::WRITE_OK;
    if found.mode() & 0o006 == 0o006 {
        Access::Own
    } else if geteuid().is_root() || rustix::fs::access(node, both).is_err() {
        // No id of a box is host root.
        Access::Denied
    } else if is_users(node, &found) {
        Access::Own
    } else {
        Access::ByGroup
    }
}

fn is_users(node: &Path, found: &Metadata) -> bool {
    let (uid, mut acl) = (geteuid().as_raw(), [0; 4096]);
    let length = rustix::fs::getxattr(node, "system.posix_acl_access", &mut acl[..]).unwrap_or(0);
    found.uid() == uid || found.gid() == getegid().as_raw() || names_user(&acl[..length], uid)
}

/// An ACL is a version, and then a tag, permissions and an id for each entry.
fn names_user(acl: &[u8], uid: u32) -> bool {
    const USER: [u8; 2] = 2_u16.to_le_bytes();
    let mut entries = acl.get(4..).unwrap_or_default().chunks_exact(8);
    entries.any(|entry| entry[..2] == USER && entry[4..] == uid.to_le_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_device_is_read() {
        let by_path = "/dev/serial/by-path/pci-0000:00:14.0-usb-0:2:1.0-port0";
        for (text, source, target, read_only) in [
            ("/dev/dri/", "/dev/dri", "/dev/dri", false),
            ("/dev/a:/dev/b", "/dev/a", "/dev/b", false),
            ("/dev/a:r", "/dev/a", "/dev/a", true),
            ("/dev/x/../a:/b:rwm", "/dev/a", "/b", false),
            (by_path, by_path, by_path, false),
            (&format!("{by_path}:/dev/board"), by_path, "/dev/board", false),
        ] {
            let expected = Wanted::Path { source: source.into(), target: target.into(), read_only };
            assert_eq!(Wanted::parse(text).unwrap(), expected);
        }
        for text in ["gpu", "nvidia.com/gpu=all", "amd.com/gpu=0"] {
            assert_eq!(Wanted::parse(text).unwrap(), Wanted::Gpu);
        }
        for text in ["", "dri", "~/dev", "/etc/passwd", "/dev/../etc", "/device", "/dev/a:/proc/a", "/dev/\0"]
        {
            assert!(Wanted::parse(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn what_would_undo_the_box_is_refused_by_name_and_by_number() {
        for path in
            "/dev /dev/mem /dev/sda1 /dev/nvme0 /dev/input/event3 /dev/pts/0 /dev/shm/a /tmp".split(' ')
        {
            assert!(refusal(path.as_ref()).is_some(), "{path}");
        }
        for path in "/dev/dri/renderD999 /dev/ttyUSB99 /dev/snd /dev/input/js9 /dev/video99".split(' ') {
            assert_eq!(refusal(path.as_ref()), None, "{path}");
        }
        for (major, minor) in [(1, 1), (4, 1), (5, 0), (10, 223), (13, 64), (136, 3)] {
            assert!(by_number(major, minor).is_some(), "{major}:{minor}");
        }
        for (major, minor) in [(1, 5), (4, 64), (10, 229), (13, 0), (188, 0), (226, 128)] {
            assert_eq!(by_number(major, minor), None, "{major}:{minor}");
        }
    }
}
