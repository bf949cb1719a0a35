//! The engine's root filesystem: Podman's, read-only, with the box's store and shared folders.

use std::fs::File;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Dirs, Result};
use lbox_engine::{SOCKET, STORE};
use lbox_plan::{MountSource, Plan, SOCKETS_DIR, Service};
use lbox_runtime::fs::{Mount, Overlay, Root, Stage, Upper};
use rustix::fs::OFlags;

use crate::boxes::{BoxDir, remove_all};
use crate::rootfs::{Rootfs, System, furnishings, host_image, volumes};
use crate::{ENGINE_PREFIX, EngineSource, Furnishing};

/// Of a prefix such as `~/.local`, nothing else is Podman's.
const PREFIX_PARTS: [&str; 4] = ["bin", "lib", "lib64", "libexec"];
/// The engine cannot do without its own of these, nor of its programs under `/usr`.
const UNSHARED: [&str; 12] = [
    "/.lbox",
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/run",
    "/sbin",
    "/var/cache",
    "/var/run",
    "/var/tmp",
    STORE,
];

/// Gives the root, and the mounts that must arrive read-only.
pub(super) fn assemble(
    source: &EngineSource,
    (dir, plan, dev): (&BoxDir, &Plan, &Rootfs),
    stage: &Stage,
) -> Result<(Root, Vec<PathBuf>)> {
    // Only mount points, temporary files and a few of lbox's end up here, so each start makes them afresh.
    let scratch = dir.engine().join("root");
    remove_all(&scratch)?;
    let (changes, work) = (scratch.join("changes"), scratch.join("work"));
    Dirs::create_private(&work)?;
    std::fs::create_dir(&changes).context("cannot create the engine's root")?;
    let layers = source.layers.as_deref().unwrap_or_default();
    lbox_base::in_use::hold(layers);
    let root =
        Overlay { layers, upper: Some(Upper { changes: &changes, work: &work }) }.mount(stage, "engine")?;

    let mut read_only = vec![PathBuf::from("/")];
    if source.layers.is_none() {
        host_image::populate_for_engine(&root)?;
        read_only.extend(host_image::mount_for_engine(&root)?);
    }
    let owner = dev.ids.in_outer(0, 0);
    let system = System::of(plan, dev.ids);
    system.mount(&root, stage)?;
    // An image's own `/etc/containers` is meant for other uses.
    for path in ["/etc/containers", "/run", "/var/cache"] {
        root.mount_over(path, &Mount::tmpfs(owner, 0o755, None, true)?)?;
    }
    root.mount_over(STORE, &volumes::open_store(&dir.engine(), dev.ids)?)?;
    // Builds stage whole layers here, whatever TMPDIR says, so it is on disk.
    let staging = scratch.join("tmp");
    let bind = std::fs::create_dir(&staging).and_then(|()| File::open(&staging)).and_then(Mount::bind_open);
    root.mount_over("/var/tmp", &bind.context("cannot create the engine's /var/tmp")?)?;
    let (policy, content) = lbox_engine::config::POLICY;
    root.write(policy, content, 0o644)?;

    let shared = shared_paths(plan, dev);
    // Not the dev container's mount of the binary: once an upgrade has replaced that file, it cannot be bound.
    system.mount_own_dir(&root, || fill_own_dir(&root, source, dev, &shared))?;
    for path in &shared {
        root.mount(path, &from_box(dev, path)?)?;
    }
    root.make_read_only()?;
    Ok((root, read_only))
}

fn fill_own_dir(root: &Root, source: &EngineSource, dev: &Rootfs, shared: &[String]) -> Result<()> {
    root.mount_over(SOCKETS_DIR, &from_box(dev, SOCKETS_DIR)?)?;
    for (prefix, name) in source.prefix.iter().flat_map(|prefix| PREFIX_PARTS.map(|name| (prefix, name))) {
        // A link could lead anywhere on the host.
        let part = prefix.join(name);
        if part.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            root.mount_over(&format!("{ENGINE_PREFIX}/{name}"), &Mount::bind(&part)?.read_only()?)?;
        }
    }
    root.write(lbox_engine::runtime::SHARED, serde_json::json!(shared).to_string(), 0o644)?;
    let socket = [Furnishing::Link { path: SOCKET.into(), target: Service::Engine.socket() }];
    for furnishings in [&source.furnishings[..], &socket] {
        furnishings::place(root, furnishings, &mut Vec::new())?;
    }
    Ok(())
}

/// The dev container's own mount of this path, with all below it, and as read-only as it is there.
fn from_box(dev: &Rootfs, path: &str) -> Result<Mount> {
    let mount = dev.root.open_at(path, OFlags::PATH).map(File::from).and_then(Mount::bind_open);
    mount.with_context(|| format!("cannot share {path} with the engine"))
}

/// The workspace, the other mounts, the home, `/tmp` and `/dev/shm`, without those that lie in another of them.
fn shared_paths(plan: &Plan, dev: &Rootfs) -> Vec<String> {
    let folders = plan.mounts.iter().filter(|mount| !matches!(mount.source, MountSource::Socket(_)));
    let mounts = folders.map(|mount| crate::rootfs::in_home(&mount.target, &dev.account));
    let mut paths: Vec<_> =
        mounts.chain([plan.workspace_folder.clone(), dev.account.home.clone(), "/tmp".into()]).collect();
    let overlaps =
        |path: &str, own: &str| Path::new(path).starts_with(own) || Path::new(own).starts_with(path);
    // The kernel does not bind a file that the host has deleted or replaced since.
    let is_linked = |file| rustix::fs::fstat(file).is_ok_and(|file| file.st_nlink > 0);
    paths.retain(|path| {
        !UNSHARED.iter().chain(host_image::ENGINES_USR).any(|own| overlaps(path, own))
            && dev.root.open_at(path, OFlags::PATH).is_ok_and(is_linked)
    });
    paths.push("/dev/shm".into());
    paths.sort_by(|one, other| Path::new(one).cmp(Path::new(other)));
    paths.dedup_by(|later, earlier| Path::new(later).starts_with(earlier));
    paths
}
