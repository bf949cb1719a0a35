//! What every box has, whatever its image: `/dev`, the network's files and `/.lbox`.

use std::fmt::Write;
use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::PathBuf;
use std::{env, io};

use lbox_base::{Context, Dirs, Result};
use lbox_net::link::{HOST_ADDRESS, HOST_NAMES, resolv_conf};
use lbox_plan::{Plan, Sibling};
use lbox_runtime::fs::{Kind, Mount, Owner, Root, Stage, fd_path};
use lbox_runtime::ids::{HOST_USER, RemoteIds};
use lbox_runtime::init::{BINARY, OWN_DIR};

use crate::boxes::BoxDir;
use crate::compose::network::own_address;
use crate::{Launch, RootSource};

/// The editor's settings and extensions, which survive a rebuild.
pub const EDITOR_DATA: &str = "/.lbox/editor";
pub const EDITOR_SOCKET: &str = "/.lbox/run/editor.sock";

const SMALL: Option<u64> = Some(64 << 20);

/// What differs between boxes in these.
#[derive(Debug)]
pub struct System<'a> {
    pub hostname: &'a str,
    /// What the host name stands for.
    pub address: Ipv4Addr,
    /// A name without an address stands for the host.
    pub extra_hosts: &'a [(String, Option<IpAddr>)],
    pub shm_size: Option<u64>,
    /// The box's root, in U0.
    pub owner: Owner,
}

impl<'a> System<'a> {
    pub(crate) fn of(plan: &'a Plan, ids: RemoteIds) -> Self {
        Self {
            hostname: &plan.hostname,
            address: own_address(plan, 0),
            extra_hosts: &plan.network.extra_hosts,
            shm_size: plan.kernel.shm_size,
            owner: ids.in_outer(0, 0),
        }
    }

    pub(super) fn of_sibling(sibling: &'a Sibling, plan: &Plan, ids: RemoteIds) -> Self {
        Self {
            hostname: &sibling.hostname,
            address: own_address(plan, sibling.member.station),
            extra_hosts: &sibling.extra_hosts,
            shm_size: sibling.kernel.shm_size,
            owner: ids.in_outer(0, 0),
        }
    }

    /// Makes all that is mounted on, for a caller who wants that in a layer of its own.
    pub fn make_mount_points(&self, root: &Root) -> Result<()> {
        for (name, _) in self.network_files() {
            root.ensure_plain(&format!("/etc/{name}"), Kind::File)?;
        }
        for folder in ["/proc", "/sys", "/dev", OWN_DIR] {
            root.ensure_plain(folder, Kind::Directory)?;
        }
        Ok(())
    }

    pub fn mount(&self, root: &Root, stage: &Stage) -> Result<()> {
        self.mount_network_files(root, stage)?;
        // libcontainer mounts on these, and must not meet a symlink there.
        root.ensure_plain("/proc", Kind::Directory)?;
        root.ensure_plain("/sys", Kind::Directory)?;
        root.mount_over("/dev", &Mount::tmpfs(self.owner, 0o755, SMALL, true)?)?;
        root.mount_over("/dev/shm", &Mount::tmpfs(self.owner, 0o1777, self.shm_size, true)?)
    }

    /// Makes `/.lbox` with the binary in it, lets `fill` add to it, and then makes it read-only.
    pub fn mount_own_dir(&self, root: &Root, fill: impl FnOnce() -> Result<()>) -> Result<()> {
        root.mount_over(OWN_DIR, &Mount::tmpfs(self.owner, 0o755, None, true)?)?;
        mount_binary(root)?;
        fill()?;
        Root::open(&root.path().join(&OWN_DIR[1..]))?.make_read_only()
    }

    /// The names and contents of the network's files in `/etc`.
    pub fn network_files(&self) -> [(&'static str, String); 3] {
        [
            ("hostname", format!("{}\n", self.hostname)),
            ("hosts", self.hosts()),
            ("resolv.conf", resolv_conf()),
        ]
    }

    /// Root in the box may edit these, as under Docker. Every start writes them afresh.
    fn mount_network_files(&self, root: &Root, stage: &Stage) -> Result<()> {
        let (uid, gid) = self.owner;
        for (name, content) in self.network_files() {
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

    fn hosts(&self) -> String {
        let mut text = String::from("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n");
        for (name, address) in self.extra_hosts {
            let _ = writeln!(text, "{}\t{name}", address.unwrap_or(HOST_ADDRESS.into()));
        }
        let Self { address, hostname, .. } = self;
        text + &format!("{address}\t{hostname}\n{HOST_ADDRESS}\t{}\n", HOST_NAMES.join(" "))
    }
}

/// Adds what a dev container has in `/.lbox`.
pub(super) fn fill_own_dir(root: &Root, launch: &Launch, dir: &BoxDir) -> Result<()> {
    root.mount_over("/.lbox/run", &Mount::tmpfs((HOST_USER, HOST_USER), 0o700, SMALL, false)?)?;
    if !dir.is_run() {
        let editor = dir.path().join("editor");
        Dirs::create_private(&editor)?;
        let editor = File::open(editor).and_then(Mount::bind_open).context("cannot bind a folder")?;
        root.mount_over(EDITOR_DATA, &editor)?;
    }
    if let RootSource::Host { .. } = launch.root {
        super::host_image::explain_sudo(root)?;
    }
    Ok(())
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
