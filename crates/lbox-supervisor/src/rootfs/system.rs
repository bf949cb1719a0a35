//! What every box has, whatever its image: `/dev`, the network's files and `/.lbox`.

use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::PathBuf;
use std::{env, io};

use lbox_base::{Context, Dirs, Result};
use lbox_net::link::{BOX_ADDRESS, HOST_ADDRESS, HOST_NAMES, resolv_conf};
use lbox_plan::Plan;
use lbox_runtime::fs::{Kind, Mount, Owner, Root, Stage, fd_path};
use lbox_runtime::ids::{HOST_USER, RemoteIds};
use lbox_runtime::init::{BINARY, OWN_DIR};

use crate::boxes::BoxDir;
use crate::{Launch, RootSource};

/// The editor's settings and extensions, which survive a rebuild.
pub const EDITOR_DATA: &str = "/.lbox/editor";
pub const EDITOR_SOCKET: &str = "/.lbox/run/editor.sock";

const SMALL: Option<u64> = Some(64 << 20);

pub(crate) fn mount(root: &Root, plan: &Plan, ids: RemoteIds, stage: &Stage) -> Result<()> {
    let box_root = ids.in_outer(0, 0);
    mount_network_files(root, plan, box_root, stage)?;
    // libcontainer mounts on these, and must not meet a symlink there.
    root.ensure_plain("/proc", Kind::Directory)?;
    root.ensure_plain("/sys", Kind::Directory)?;
    root.mount_over("/dev", &Mount::tmpfs(box_root, 0o755, SMALL, true)?)?;
    root.mount_over("/dev/shm", &Mount::tmpfs(box_root, 0o1777, plan.kernel.shm_size, true)?)
}

/// Makes `/.lbox`, lets `fill` add to it, and then makes it read-only.
pub(super) fn mount_own_dir(
    root: &Root,
    launch: &Launch,
    dir: &BoxDir,
    ids: RemoteIds,
    fill: impl FnOnce() -> Result<()>,
) -> Result<()> {
    root.mount_over(OWN_DIR, &Mount::tmpfs(ids.in_outer(0, 0), 0o755, None, true)?)?;
    mount_binary(root)?;
    root.mount_over("/.lbox/run", &Mount::tmpfs((HOST_USER, HOST_USER), 0o700, SMALL, false)?)?;
    let editor = dir.path().join("editor");
    Dirs::create_private(&editor)?;
    root.mount_over(
        EDITOR_DATA,
        &File::open(editor).and_then(Mount::bind_open).context("cannot bind a folder")?,
    )?;
    if let RootSource::Host { .. } = launch.root {
        super::host_image::explain_sudo(root)?;
    }
    fill()?;
    Root::open(&root.path().join(&OWN_DIR[1..]))?.make_read_only()
}

fn mount_binary(root: &Root) -> Result<()> {
    let is_for_all =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.permissions().mode() & 0o555 == 0o555);
    if let Some(binary) = env::current_exe().ok().filter(is_for_all).and_then(|path| Mount::bind(&path).ok())
    {
        return root.mount_over(BINARY, &binary.read_only()?);
    }
    // It has been replaced since it started, lies where only root could reach it, or is private.
    let place = root.ensure_plain(BINARY, Kind::File)?;
    let copy = fd_path(&place);
    fs::copy("/proc/self/exe", &copy)
        .and_then(|_| fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)))
        .context("cannot copy lbox into the box")
}

/// Root in the box may edit these, as under Docker. Every start writes them afresh.
fn mount_network_files(root: &Root, plan: &Plan, (uid, gid): Owner, stage: &Stage) -> Result<()> {
    let files = [
        ("hostname", format!("{}\n", plan.hostname)),
        ("hosts", hosts(plan)),
        ("resolv.conf", resolv_conf()),
    ];
    for (name, content) in files {
        let path = stage.dir("etc")?.join(name);
        let write = || -> io::Result<Mount> {
            // The engine shares the dev container's, with whatever was added to them.
            if !path.exists() {
                fs::write(&path, content)?;
            }
            let file = File::open(&path)?;
            fchown(&file, Some(uid), Some(gid))?;
            Mount::bind_open(file)
        };
        root.mount_over(
            &format!("/etc/{name}"),
            &write().with_context(|| format!("cannot write the box's {name}"))?,
        )?;
    }
    Ok(())
}

fn hosts(plan: &Plan) -> String {
    let mut text = String::from("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n");
    for (name, address) in &plan.network.extra_hosts {
        let _ = writeln!(text, "{}\t{name}", address.unwrap_or(HOST_ADDRESS.into()));
    }
    text + &format!("{BOX_ADDRESS}\t{}\n{HOST_ADDRESS}\t{}\n", plan.hostname, HOST_NAMES.join(" "))
}
