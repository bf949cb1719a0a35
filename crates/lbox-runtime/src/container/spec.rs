//! The OCI runtime spec of a box.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Container, kernel_mounts};
use crate::fs::fd_path;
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

    // Every other mount is there already.
    let mut mounts = vec![
        mount("devpts", "/dev/pts", &["ptmxmode=0666", "mode=0620", "gid=5"]),
        mount("mqueue", "/dev/mqueue", &["nodev"]),
    ];
    let hooks = kernel_mounts::need_hook().then(|| {
        let root = container.root.path();
        json!({ "createContainer": [{ "path": root.join(&init::BINARY[1..]), "args": ["lbox", "internal", "mount", root] }] })
    });
    for (kind, target, is_read_only) in kernel_mounts::ALL.into_iter().filter(|_| hooks.is_none()) {
        mounts.push(mount(kind, target, &["nodev", if is_read_only { "ro" } else { "rw" }]));
    }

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
        "mounts": mounts,
        "hooks": hooks,
        "linux": {
            "namespaces": [
                // With maps in the spec instead, libcontainer would demand systemd and forbid groups.
                { "type": "user", "path": fd_path(&container.namespaces.user) },
                { "type": "network", "path": fd_path(&container.namespaces.network) },
                { "type": "pid" }, { "type": "mount" }, { "type": "ipc" }, { "type": "uts" }, { "type": "cgroup" },
            ],
            "cgroupsPath": format!("/{}", container.cgroup.as_deref().unwrap_or("lbox")),
            "sysctl": sysctls,
            // A box that may mount could lift these, and they would keep it from mounting a new /proc.
            "maskedPaths": if is_privileged { &[] } else { MASKED },
            "readonlyPaths": if is_privileged { &[] } else { READ_ONLY },
            "seccomp": container.seccomp.json(),
        },
    })
}

fn mount(kind: &str, destination: &str, options: &[&str]) -> Value {
    let options = [&["nosuid", "noexec"], options].concat();
    json!({ "type": kind, "source": kind, "destination": destination, "options": options })
}
