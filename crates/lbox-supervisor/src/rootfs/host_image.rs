//! The host image: the host's programs, read-only, with an empty home and an `/etc` of its own.

use std::fs;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};
use lbox_plan::{Host, ImageFacts};
use lbox_runtime::fs::{Kind, Mount, Root, fd_path};
use lbox_runtime::ids::{Account, Accounts, RemoteIds};
use lbox_runtime::init::DEFAULT_PATH;

pub(super) const IDS: RemoteIds = RemoteIds { uid: 1000, gid: 1000 };

/// Symlinks into `/usr` on most systems, and folders on the rest.
const BESIDE_USR: &[&str] = &["/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/// Where a Podman and what it runs can be.
pub(crate) const ENGINES_USR: &[&str] = &[
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/libexec",
];

/// What programs need from `/etc` in order to run, and nothing that describes the user or a service.
const FROM_ETC: &[&str] = &[
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "ld.so.cache",
    "localtime",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "pki/ca-trust",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "pki/tls/openssl.cnf",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
    "R",
];

/// What the planner would otherwise learn from an image's configuration.
pub fn facts(host: &Host) -> Result<ImageFacts> {
    for private in [&host.home, &host.dirs.data, &host.dirs.config] {
        if private.canonicalize().is_ok_and(|private| private.starts_with("/usr")) {
            let message = format!("the host image shows all of /usr, and {} is in it", private.display());
            return Err(Report::new(message).or_hint("use another image; `lbox init` picks one"));
        }
    }
    let env = vec![format!("PATH=/.lbox/bin:{DEFAULT_PATH}"), "LANG=C.UTF-8".into()];
    Ok(ImageFacts { user: IDS.uid.to_string(), env, ..ImageFacts::default() })
}

fn home(user: &str) -> String {
    format!("/home/{}", account_name(user))
}

fn account_name(user: &str) -> &str {
    if user == "root" { "dev" } else { user }
}

/// Looks someone up before the box has any files.
pub(super) fn account(user: &str, wanted: &str) -> Result<Account> {
    let (passwd, group) = account_files(user);
    Accounts::parse(&passwd, &group).resolve(wanted, &[])
}

fn account_files(user: &str) -> (String, String) {
    let (name, home, RemoteIds { uid, gid }) = (account_name(user), home(user), IDS);
    let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
    let passwd = format!(
        "root:x:0:0::/root:{shell}\n{name}:x:{uid}:{gid}::{home}:{shell}\nnobody:x:65534:65534::/:/bin/false\n"
    );
    (passwd, format!("root:x:0:\ntty:x:5:\n{name}:x:{gid}:\nnogroup:x:65534:\n"))
}

/// Fills a new box's empty root filesystem. `ids` are the remote user's.
pub(super) fn populate(root: &Root, user: &str, ids: RemoteIds) -> Result<()> {
    let (home, (passwd, group)) = (home(user), account_files(user));
    root.write("/etc/passwd", &passwd, 0o644)?;
    root.write("/etc/group", &group, 0o644)?;
    root.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n", 0o644)?;

    let folder = |path: &str, mode, owner: Option<(u32, u32)>| {
        let made = root.ensure_plain(path, Kind::Directory)?;
        std::os::unix::fs::chown(fd_path(&made), owner.map(|(uid, _)| uid), owner.map(|(_, gid)| gid))
            .and_then(|()| Ok(rustix::fs::chmod(fd_path(&made), rustix::fs::Mode::from_raw_mode(mode))?))
            .with_context(|| format!("cannot create {path} in the box"))
    };
    folder("/tmp", 0o1777, None)?;
    folder("/var/tmp", 0o1777, None)?;
    folder("/run", 0o755, None)?;
    folder("/root", 0o700, None)?;
    folder(&home, 0o755, Some(ids.in_outer(IDS.uid, IDS.gid)))?;
    root.write(&format!("{home}/.bashrc"), include_str!("../../../../hooks/host-bashrc.sh"), 0o644)?;

    make_links(root)
}

/// The engine needs no account, and no folder that it could write.
pub fn populate_for_engine(root: &Root) -> Result<()> {
    root.write("/etc/passwd", "root:x:0:0::/run/home:/bin/sh\n", 0o644)?;
    root.write("/etc/group", "root:x:0:\n", 0o644)?;
    root.ensure_plain("/var", Kind::Directory)?;
    make_links(root)
}

fn make_links(root: &Root) -> Result<()> {
    let of_host = BESIDE_USR.iter().filter_map(|path| Some((*path, fs::read_link(path).ok()?)));
    of_host.chain([("/var/run", "/run".into())]).try_for_each(|(path, target)| {
        rustix::fs::symlinkat(target, root, &path[1..])
            .with_context(|| format!("cannot create {path} in the box"))
    })
}

/// Mounts the host's part of a dev container, and tells where.
pub(super) fn mount(root: &Root) -> Result<Vec<PathBuf>> {
    // Distributions move a JDK's own files to folders such as `java-17-openjdk`.
    let in_etc = fs::read_dir("/etc").into_iter().flatten().flatten();
    let java = in_etc.filter_map(|entry| entry.path().into_os_string().into_string().ok());
    mount_with(root, java.filter(|path| path.starts_with("/etc/java")).chain(["/usr".into()]))
}

/// The engine gets less of `/usr`, which leaves room for a workspace such as `/usr/src/app`.
pub fn mount_for_engine(root: &Root) -> Result<Vec<PathBuf>> {
    mount_with(root, ENGINES_USR.iter().map(ToString::to_string))
}

fn mount_with(root: &Root, own: impl Iterator<Item = String>) -> Result<Vec<PathBuf>> {
    let beside = BESIDE_USR.iter().filter(|path| !Path::new(path).is_symlink()).map(ToString::to_string);
    let mut mounted = Vec::new();
    for path in own.chain(beside).chain(FROM_ETC.iter().map(|name| format!("/etc/{name}"))) {
        if let Ok(source) = fs::canonicalize(&path) {
            mounted.push(root.mount(&path, &Mount::bind(&source)?.read_only()?)?);
        }
    }
    Ok(mounted)
}

/// The host's `sudo` is there, and would fail with a message that helps nobody.
pub(super) fn explain_sudo(root: &Root) -> Result<()> {
    root.write("/.lbox/bin/sudo", include_str!("../../../../hooks/host-sudo.sh"), 0o755)
}
