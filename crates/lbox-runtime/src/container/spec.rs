//! The OCI runtime spec of a box.

use std::collections::BTreeMap;

use rustix::mount::MountFlags;
use serde_json::{Value, json};

use super::Container;
use crate::fs::{atime_flags, fd_path};
use crate::init;

/// These tell about the host. What protects the host's settings is that no id of a box owns them.
const MASKED: &[&str] = &[
    "/proc/acpi",
    "/proc/asound",
    "/proc/interrupts",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/sys/devices/virtual/powercap",
    "/sys/firmware",
];
const READ_ONLY: &[&str] = &["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"];

pub(super) fn json(container: &Container<'_>) -> Value {
    let capabilities = container.setup.capabilities.for_init();
    // As under Docker, the remote user can serve on port 80.
    let mut sysctls = BTreeMap::from([("net.ipv4.ip_unprivileged_port_start", "0")]);
    sysctls.extend(container.sysctls.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    let is_privileged = capabilities.iter().any(|name| name == "CAP_SYS_ADMIN");

    json!({
        "ociVersion": "1.0.2",
        "root": { "path": container.root.path() },
        "hostname": container.hostname,
        "process": {
            "user": { "uid": 0, "gid": 0 },
            "args": [init::BINARY, "internal", "init"],
            // Without HOME, libcontainer would call getpwuid, which crashes a static program.
            "env": ["HOME=/", "PATH=/"],
            "cwd": "/",
            "capabilities": { "bounding": capabilities, "effective": capabilities, "permitted": capabilities },
            // Given at all, even as false, it makes libcontainer load the filter when it no longer may.
            "noNewPrivileges": container.no_new_privileges.then_some(true),
        },
        // Only what must be mounted from inside the box's own namespaces. The rest is there already.
        "mounts": [
            mount("proc", "/proc", &like_host("/proc", &["nodev"])),
            mount("sysfs", "/sys", &like_host("/sys", &["nodev", "ro"])),
            mount("cgroup2", "/sys/fs/cgroup", &["nodev", "ro"]),
            mount("devpts", "/dev/pts", &["ptmxmode=0666", "mode=0620", "gid=5"]),
            mount("mqueue", "/dev/mqueue", &["nodev"]),
        ],
        "linux": {
            "namespaces": [
                // With maps in the spec instead, libcontainer would demand systemd and forbid groups.
                { "type": "user", "path": fd_path(&container.namespaces.user) },
                { "type": "network", "path": fd_path(&container.namespaces.network) },
                { "type": "pid" }, { "type": "mount" }, { "type": "ipc" }, { "type": "uts" }, { "type": "cgroup" },
            ],
            "cgroupsPath": "/lbox",
            "sysctl": sysctls,
            // A box that may mount could lift these, and they would keep it from mounting a new /proc.
            "maskedPaths": if is_privileged { &[] } else { MASKED },
            "readonlyPaths": if is_privileged { &[] } else { READ_ONLY },
            "seccomp": container.seccomp.json(),
        },
    })
}

fn like_host(path: &str, options: &[&'static str]) -> Vec<&'static str> {
    let flags = atime_flags(path);
    let names = [
        (MountFlags::NOATIME, "noatime"),
        (MountFlags::STRICTATIME, "strictatime"),
        (MountFlags::NODIRATIME, "nodiratime"),
    ];
    names
        .into_iter()
        .filter(|(flag, _)| flags.contains(*flag))
        .map(|(_, name)| name)
        .chain(options.iter().copied())
        .collect()
}

fn mount(kind: &str, destination: &str, options: &[&str]) -> Value {
    let options = [&["nosuid", "noexec"], options].concat();
    json!({ "type": kind, "source": kind, "destination": destination, "options": options })
}
