//! A private machine: users, homes, `/etc`, `/tmp`, `/run`, a network, DNS and a registry.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::namespaces::{Namespaces, mount_changeable, mount_empty, mount_fuse_device, share_mounts};
use super::{Dns, Image, Process, Project, Registry, Run, poll, processes, repository, target_dir};

#[derive(Debug, Clone)]
pub struct User {
    pub name: &'static str,
    pub uid: u32,
    pub gid: u32,
    /// A supplementary group.
    pub extra_gid: u32,
    pub home: PathBuf,
}

/// Belongs to the thread that made it. Dropping it ends every process in it and deletes every file.
#[derive(Debug)]
pub struct World {
    /// Unprivileged, with 65,536 subordinate ids from [`World::FIRST_SUBORDINATE_ID`].
    pub user: User,
    pub root: User,
    /// On `localhost:5000`.
    pub registry: Registry,
    /// The server in `/etc/resolv.conf`.
    pub dns: Dns,
    // The order matters: the folder is deleted only after leaving the namespace that has mounts in it.
    namespaces: Namespaces,
    folder: TempDir,
}

impl World {
    pub const FIRST_SUBORDINATE_ID: u32 = 500_000;

    /// The user's uid differs from that of the images' users.
    pub fn new() -> Self {
        Self::with_uid(4321)
    }

    pub fn with_uid(uid: u32) -> Self {
        let folder = tempfile::Builder::new().prefix("lbox-e2e-").tempdir_in("/var/tmp").unwrap();
        let path = folder.path();
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
        let namespaces = Namespaces::enter();

        // Copied by another process: a descriptor open for writing here would leak into other tests' forks.
        Run::new("install").args(["-D", env!("CARGO_BIN_EXE_lbox")]).arg(path.join("bin/lbox")).ok();
        mount_empty("/tmp", "1777", &[repository(), target_dir()]);
        mount_empty("/run", "755", &[]);
        mount_changeable("/etc".as_ref(), "/etc".as_ref(), "/run/rig/etc".as_ref());
        mount_fuse_device("/run/rig/fuse", "666");

        let user = User { name: "tester", uid, gid: uid + 1, extra_gid: uid + 2, home: path.join("home") };
        let root = User { name: "root", uid: 0, gid: 0, extra_gid: 0, home: path.join("root") };
        write_etc(&user, &root);
        let registry = Registry::start(path);
        share_mounts();
        Self { user, root, registry, dns: Dns::start(), namespaces, folder }
    }

    /// From now on, only root may open `/dev/fuse`.
    pub fn take_fuse_away(&self) {
        mount_fuse_device("/run/rig/fuse-for-root", "600");
    }

    /// A folder that every user can enter, for files outside any home.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The copy of lbox that this world runs.
    pub fn binary(&self) -> PathBuf {
        self.path().join("bin/lbox")
    }

    /// A folder in the user's home, with this `.devcontainer/devcontainer.json`: text or a `json!` value.
    pub fn project(&self, name: &str, devcontainer_json: impl ToString) -> Project<'_> {
        let project = self.folder(name);
        project.configure(devcontainer_json);
        project
    }

    /// An empty folder in the user's home.
    pub fn folder(&self, name: &str) -> Project<'_> {
        Project::create(self, &self.user, name)
    }

    /// Like [`World::project`], but in root's home. Its commands run as root.
    pub fn root_project(&self, name: &str, devcontainer_json: impl ToString) -> Project<'_> {
        let project = Project::create(self, &self.root, name);
        project.configure(devcontainer_json);
        project
    }

    /// Writes the personal settings of the user and of root.
    pub fn settings(&self, toml: &str) {
        for user in [&self.user, &self.root] {
            user.write(&user.home.join(".config/lbox/config.toml"), toml);
        }
    }

    /// Any program, as the user, in their home.
    pub fn command(&self, program: impl AsRef<Path>) -> Run {
        let path = format!("{}/bin:{}", self.path().display(), Run::PATH);
        Run::new(program.as_ref()).by(&self.user, &self.root).env("PATH", path).dir(&self.user.home)
    }

    /// lbox, as the user, in their home.
    pub fn lbox<S: AsRef<std::ffi::OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Run {
        self.command(self.binary()).args(arguments)
    }

    /// Starts a new image from one in the registry, such as [`super::BUSYBOX`].
    pub fn image(&self, base: &str) -> Image<'_> {
        Image::based_on(&self.registry, base)
    }

    /// Sockets opened and processes started by `work` are on the far side of the host's network.
    pub fn on_internet<T>(&self, work: impl FnOnce() -> T) -> T {
        self.namespaces.on_internet(work)
    }

    /// Every live process of this world, those in boxes included.
    pub fn processes(&self) -> Vec<Process> {
        processes::of_world(self.namespaces.networks(), &self.binary())
    }

    /// The processes whose command line contains `text`.
    pub fn processes_with(&self, text: &str) -> Vec<Process> {
        self.processes().into_iter().filter(|process| process.command.contains(text)).collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        poll(|| {
            let left = self.processes();
            left.iter().for_each(|process| process.signal(Signal::SIGKILL));
            left.is_empty().then_some(())
        });
    }
}

impl User {
    /// Writes a file, and the folders above it, as if this user had.
    pub fn write(&self, path: &Path, content: impl AsRef<[u8]>) {
        self.create_folder(path.parent().unwrap());
        fs::write(path, content).unwrap();
        chown(path, Some(self.uid), Some(self.gid)).unwrap();
    }

    pub fn create_folder(&self, path: &Path) {
        if !path.exists() {
            self.create_folder(path.parent().unwrap());
            fs::create_dir(path).unwrap();
            chown(path, Some(self.uid), Some(self.gid)).unwrap();
        }
    }
}

fn write_etc(user: &User, root: &User) {
    let mut passwd = String::from("nobody:x:65534:65534::/nonexistent:/bin/false\n");
    let mut group = format!("tty:x:5:\nnogroup:x:65534:\nextra:x:{}:{}\n", user.extra_gid, user.name);
    for account @ User { name, uid, gid, home, .. } in [user, root] {
        account.create_folder(home);
        fs::set_permissions(home, Permissions::from_mode(0o700)).unwrap();
        passwd.insert_str(0, &format!("{name}:x:{uid}:{gid}::{}:/bin/bash\n", home.display()));
        group.insert_str(0, &format!("{name}:x:{gid}:\n"));
    }
    let range = format!("{}:{}:65536\n", user.name, World::FIRST_SUBORDINATE_ID);
    let files = [
        ("passwd", passwd.as_str()),
        ("group", &group),
        ("subuid", &range),
        ("subgid", &range),
        ("hosts", "127.0.0.1 localhost\n::1 localhost\n"),
        ("resolv.conf", "nameserver 127.0.0.1\n"),
    ];
    for (name, content) in files {
        let path = Path::new("/etc").join(name);
        // It may be a symlink to one of the machine's own files.
        let _ = fs::remove_file(&path);
        fs::write(path, content).unwrap();
    }
    // The machine's mirrors and credentials are not this world's.
    let _ = fs::remove_dir_all("/etc/containers");
    // Nor are the authorities that were added to it, which every box would get.
    if Path::new("/usr/local/share/ca-certificates").is_dir() {
        mount_empty("/usr/local/share/ca-certificates", "755", &[]);
    }
}
