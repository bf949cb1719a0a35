//! The places on the host that deserve a warning, or a refusal, before a box sees them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::host_path::Resolved;
use crate::settings;
use crate::{Host, Service};

pub(crate) const AGENT_VARIABLE: &str = "SSH_AUTH_SOCK";

/// Where Docker Desktop offers the host's agent, which many projects name.
const DESKTOP_AGENT: &str = "/run/host-services/ssh-auth.sock";

const ENGINE_SOCKETS: [&str; 5] =
    ["docker.sock", "docker.sock.raw", "docker.raw.sock", "podman.sock", "containerd.sock"];

/// Files and folders of the home that decide what runs in the user's next shell or session.
const START_UP: &str = ".bash_login .bash_logout .bash_profile .bashrc .bashrc.d .config/autostart \
    .config/environment.d .config/fish .config/git .config/systemd .gitconfig .local/bin .profile .xprofile \
    .zlogin .zprofile .zshenv .zshrc";

/// Something precious that a host path would show to the box.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Exposed {
    Home,
    Keys,
    Data,
    Settings,
    Cache,
    Sockets,
    Processes,
    StartUpFiles,
    SoundModules,
}

impl Exposed {
    pub(crate) fn in_words(all: &[Self]) -> String {
        let words = all.iter().map(|exposed| match exposed {
            Self::Home => "your whole home folder",
            Self::Keys => "your SSH or GPG keys",
            Self::Data => "lbox's own data, with your approvals and other boxes",
            Self::Settings => "lbox's settings, which can grant anything",
            Self::Cache => "lbox's cache",
            Self::Sockets => "the sockets of your desktop, which can run commands as you",
            Self::Processes => "a view of every process on your computer, with its command line",
            Self::StartUpFiles => "the power to change your start-up files, which run commands as you",
            Self::SoundModules => {
                "the power to load modules into your sound server, which can use your network and run code as you"
            }
        });
        words.collect::<Vec<_>>().join("; ")
    }
}

/// What a box that sees this resolved path would see.
pub(crate) fn exposed_by(path: &Path, is_writable: bool, host: &Host) -> Vec<Exposed> {
    // Holding a link on the way to a place is as good as holding the place.
    let holds = |place: &Resolved| place.path.starts_with(path) || place.link_under(path).is_some();
    let contains = |place: &Path| Resolved::new(place).is_ok_and(|place| holds(&place));
    let overlaps =
        |place: &Path| Resolved::new(place).is_ok_and(|place| holds(&place) || path.starts_with(&place.path));
    let dirs = &host.dirs;
    let holds_session =
        runtime_dirs(host).any(|run| contains(&run.join("bus")) || overlaps(&run.join("lbox")));
    let display = Path::new("/tmp/.X11-unix");
    let keys = [".ssh", ".gnupg"].map(|name| host.home.join(name));
    let holds_home = contains(&host.home);
    let holds_start_up = || START_UP.split(' ').any(|name| overlaps(&host.home.join(name)));
    let found = [
        (Exposed::Home, holds_home),
        (Exposed::Keys, keys.iter().cloned().chain(host_agent(host)).any(|keys| overlaps(&keys))),
        (Exposed::Data, overlaps(&dirs.data)),
        // The file is often a link into a dotfiles repository.
        (Exposed::Settings, overlaps(&dirs.config) || contains(&settings::file(dirs))),
        (Exposed::Cache, overlaps(&dirs.cache)),
        (Exposed::Sockets, holds_session || (display.exists() && overlaps(display))),
        (Exposed::Processes, overlaps(Path::new("/proc"))),
        (Exposed::StartUpFiles, is_writable && !holds_home && holds_start_up()),
    ];
    found.into_iter().filter_map(|(exposed, found)| found.then_some(exposed)).collect()
}

/// Whether this stands for the user's SSH agent.
pub(crate) fn is_agent(source: &Resolved, host: &Host) -> bool {
    let known = [Service::Agent.socket().into(), DESKTOP_AGENT.into()].into_iter().chain(host_agent(host));
    known.filter_map(|socket| Resolved::new(&socket).ok()).any(|socket| socket.path == source.path)
}

fn host_agent(host: &Host) -> Option<PathBuf> {
    host.env.get(AGENT_VARIABLE).map(PathBuf::from).filter(|socket| socket.is_absolute())
}

/// Whether this belongs to X11 or Wayland. Projects mount these blindly, and many computers lack them.
pub(crate) fn is_of_display(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == ".Xauthority"
        || name.starts_with("wayland-")
        || ["/tmp/.X11-unix", "/mnt/wslg"].iter().any(|place| path.starts_with(place))
}

/// Whether this is a container engine's socket.
pub(crate) fn is_engine(source: &Resolved, host: &Host) -> bool {
    let named = |path: &PathBuf| ENGINE_SOCKETS.iter().any(|name| path.ends_with(name));
    let mut known = engine_sockets(host).into_iter().filter_map(|socket| Resolved::new(&socket).ok());
    named(&source.path) || source.links.iter().any(named) || known.any(|socket| socket.path == source.path)
}

/// Whether this is a folder with a container engine's socket in it.
pub(crate) fn holds_engine(source: &Resolved, host: &Host) -> bool {
    let beside = ENGINE_SOCKETS.iter().map(|name| source.path.join(name)).any(|path| path.exists());
    let mut known = engine_sockets(host).into_iter().filter_map(|socket| Resolved::new(&socket).ok());
    beside || known.any(|socket| socket.path.starts_with(&source.path) && socket.path.exists())
}

fn engine_sockets(host: &Host) -> Vec<PathBuf> {
    let mut sockets = Vec::new();
    for run in runtime_dirs(host).chain(["/run".into()]) {
        let names = ["docker.sock", "podman/podman.sock", "containerd/containerd.sock"];
        sockets.extend(names.map(|name| run.join(name)));
    }
    let homes = [".docker/run", ".docker/desktop", ".rd", ".colima/default"];
    sockets.extend(homes.map(|folder| host.home.join(folder).join("docker.sock")));
    let addresses = ["DOCKER_HOST", "CONTAINER_HOST"].into_iter().filter_map(|name| host.env.get(name));
    sockets.extend(addresses.filter_map(|address| address.strip_prefix("unix://")).map(PathBuf::from));
    sockets
}

/// The usual place counts too, because the variable is often missing while the folder is not.
pub(crate) fn runtime_dirs(host: &Host) -> impl Iterator<Item = PathBuf> {
    let set = host.env.get("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|path| path.is_absolute());
    set.into_iter().chain([format!("/run/user/{}", rustix::process::getuid().as_raw()).into()])
}
