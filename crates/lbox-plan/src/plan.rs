//! The Plan: everything the supervisor needs to run a box, as a plain value.
//!
//! A Plan holds only what was approved. It is made again at every start and never stored, so a
//! revoked grant is gone at once and the host's variables stay off the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub type Env = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub hostname: String,
    /// Where editors and commands start: an absolute path in the box.
    pub workspace_folder: String,
    /// Runs the main command, as `name`, `uid`, `name:group` or `uid:gid`.
    pub container_user: String,
    /// Runs everything else, and is the host user. Written like `container_user`.
    pub remote_user: String,
    /// Groups of the image that both users join, by name or number.
    pub extra_groups: Vec<String>,
    /// The variables of every process, the image's own included.
    pub container_env: Env,
    /// Laid over the probed variables for the remote user's processes. `None` unsets.
    pub remote_env: BTreeMap<String, Option<String>>,
    pub env_probe: EnvProbe,
    /// What runs for as long as the box does, if anything.
    pub main_command: Option<MainCommand>,
    /// The workspace and all other mounts, parents before their children.
    pub mounts: Vec<Mount>,
    pub workspace: Workspace,
    pub kernel: Kernel,
    /// The user's own limits, for all containers of the box together.
    pub caps: crate::Resources,
    pub network: Network,
    /// What the host offers the box through a socket.
    pub services: BTreeSet<Service>,
    pub lifecycle: Lifecycle,
    /// Whether the box stops when the last editor window has closed.
    pub stop_with_editor: bool,
    /// Editor extensions, the team's and then the user's.
    pub extensions: Vec<String>,
    /// The project's settings for the editor.
    pub editor_settings: serde_json::Map<String, serde_json::Value>,
    pub dotfiles: Option<Dotfiles>,
    /// Paths under the remote user's home, relative to it, that survive a rebuild.
    pub keep_home: Vec<String>,
    pub compose: Option<crate::Compose>,
}

/// How the folder that the box shares with the host is protected.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    /// On the host: the project's folder, or its git root if the box gets that.
    pub root: PathBuf,
    /// The box's changes go to a layer of its own.
    pub review: bool,
    /// Git's config and hooks are the box's own. Review mode needs no guard.
    pub guard: bool,
    /// Patterns in gitignore syntax.
    pub hidden: Vec<String>,
    pub read_only: Vec<String>,
}

impl Plan {
    /// The dev container and then each sibling, with its name as a Compose service.
    pub fn containers(&self) -> impl Iterator<Item = (Option<&str>, &Kernel)> {
        let own = self.compose.as_ref().map(|compose| compose.own.name.as_str());
        let siblings = self.compose.iter().flat_map(|compose| &compose.siblings);
        [(own, &self.kernel)]
            .into_iter()
            .chain(siblings.map(|it| (Some(it.member.name.as_str()), &it.kernel)))
    }

    /// The dev container's, then each sibling's.
    pub fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.all_mounts().filter_map(|mount| match &mount.source {
            MountSource::Volume(volume) => Some(volume),
            _ => None,
        })
    }

    /// The dev container's, then each sibling's.
    pub(crate) fn all_mounts(&self) -> impl Iterator<Item = &Mount> {
        let siblings = self.compose.iter().flat_map(|compose| &compose.siblings);
        self.mounts.iter().chain(siblings.flat_map(|sibling| &sibling.mounts))
    }

    /// Whether any of its containers keeps the user's groups.
    pub fn needs_host_groups(&self) -> bool {
        let mut siblings = self.compose.iter().flat_map(|compose| &compose.siblings);
        self.kernel.host_groups || siblings.any(|sibling| sibling.kernel.host_groups)
    }

    /// The host path of each bind, with whether it is read-only: the dev container's, then each sibling's.
    pub fn binds(&self) -> impl Iterator<Item = (&Path, bool)> {
        self.all_mounts().filter_map(|mount| match &mount.source {
            MountSource::Bind(source) => Some((source.as_path(), mount.read_only)),
            _ => None,
        })
    }
}

/// The read-only folder of a box that has the socket of each [`Service`].
pub const SOCKETS_DIR: &str = "/.lbox/sockets";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Service {
    /// The confirming SSH agent.
    Agent,
    /// The private Podman.
    Engine,
    /// Mounts the clients for it that the image lacks.
    Clients,
    /// Opens pages in the host's browser. Every box has it, so no Plan lists it.
    Browser,
    /// Tells what the box may reach. Every box has this too.
    Status,
    /// Leads to a server of the user's desktop.
    Desktop(crate::Desktop),
}

impl Service {
    pub fn socket_name(self) -> &'static str {
        match self {
            Self::Agent => "agent.sock",
            Self::Engine => "docker.sock",
            Self::Clients => "clients.sock",
            Self::Browser => "browser.sock",
            Self::Status => "status.sock",
            Self::Desktop(crate::Desktop::Wayland) => "wayland-0",
            Self::Desktop(crate::Desktop::Pipewire) => "pipewire-0",
            Self::Desktop(crate::Desktop::Pulseaudio) => "pulseaudio.sock",
        }
    }

    /// Its path in the box.
    pub fn socket(self) -> String {
        format!("{SOCKETS_DIR}/{}", self.socket_name())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MainCommand {
    pub argv: Vec<String>,
    pub working_dir: String,
}

/// Which of the remote user's shell start-up files contribute variables.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum EnvProbe {
    None,
    Login,
    Interactive,
    LoginInteractive,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    pub source: MountSource,
    /// An absolute path in the box, or one that starts with `~/` for the remote user's home.
    pub target: String,
    pub read_only: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum MountSource {
    /// A host path with no symlink in it. The supervisor opens it without following any.
    Bind(PathBuf),
    Volume(Volume),
    /// lbox's socket, where the project asked for the host's.
    Socket(Service),
    Tmpfs {
        size: Option<u64>,
        mode: Option<u32>,
        exec: bool,
    },
    Text(TextFile),
}

/// A file that is only ever in memory: a Compose secret or config.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TextFile {
    pub text: String,
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    /// Safe as a file name.
    pub name: String,
    pub scope: VolumeScope,
    /// Whether a new volume starts with what the image has at the target.
    pub seed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum VolumeScope {
    /// Has no name of its own, and goes with the box's files.
    Anonymous,
    /// An anonymous volume of a Compose sibling. Survives a rebuild, and goes with the box.
    Sibling,
    /// Survives a rebuild. Another project that uses the same name gets another volume.
    Project,
    /// One volume for every project that is granted it.
    Shared,
    /// A named home of `lbox run`.
    Home,
}

/// What the box's processes may ask of the kernel. None of it reaches past the box.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// Upper-case names without `CAP_`, or `ALL`.
    pub cap_add: BTreeSet<String>,
    pub cap_drop: BTreeSet<String>,
    /// All capabilities in the box, and the wider seccomp filter.
    pub privileged: bool,
    /// `seccomp=unconfined`: the wider seccomp filter.
    pub wide_seccomp: bool,
    pub no_new_privileges: bool,
    pub read_only_root: bool,
    /// Its processes keep the host user's groups, and cannot have the image's. Only a grant sets this.
    #[serde(default)]
    pub host_groups: bool,
    pub shm_size: Option<u64>,
    pub ulimits: Vec<Ulimit>,
    pub resources: crate::Resources,
    /// Only settings that belong to the box's own namespaces.
    pub sysctls: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ulimit {
    /// As Docker names it: `nofile`, `memlock`.
    pub name: String,
    /// `u64::MAX` is unlimited.
    pub soft: u64,
    pub hard: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub mode: NetMode,
    /// Rules as `lbox net allow` takes them.
    pub allow: Vec<String>,
    /// Rules that open public addresses only.
    #[serde(default)]
    pub allow_public: Vec<String>,
    /// These win over every other rule.
    #[serde(default)]
    pub deny: Vec<String>,
    /// Every port of the host's loopback is open, as `--network=host` expects.
    pub host_loopback: bool,
    /// Names that the user mapped to addresses. The gateway dials them wherever they point.
    pub personal_hosts: BTreeMap<String, IpAddr>,
    /// Lines for the box's `/etc/hosts`, which open nothing. `None` stands for the host.
    pub extra_hosts: Vec<(String, Option<IpAddr>)>,
    pub ports: Vec<Port>,
    /// For ports that start listening. The first that matches decides.
    #[serde(default)]
    pub port_rules: Vec<PortRule>,
}

/// From the loosest to the strictest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NetMode {
    #[default]
    Open,
    Ask,
    Allowlist,
    None,
}

impl NetMode {
    /// As settings and `--net` spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Ask => "ask",
            Self::Allowlist => "allowlist",
            Self::None => "none",
        }
    }
}

/// A TCP port of the box, offered on the host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub box_port: u16,
    /// Loopback, unless more was granted.
    pub host_address: IpAddr,
    /// Zero takes any free port.
    pub host_port: u16,
    /// Fail, rather than move, when `host_port` is taken.
    pub required: bool,
    pub label: Option<String>,
}

/// An entry of `portsAttributes`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PortRule {
    pub key: PortKey,
    pub label: Option<String>,
    pub is_https: bool,
    /// Stay closed, rather than move, when the host's port is taken.
    pub required: bool,
    pub on_listen: OnListen,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum PortKey {
    Numbers(RangeInclusive<u16>),
    /// A regular expression, for the command line of the process that listens.
    Command(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum OnListen {
    Ignore,
    Silent,
    Notify,
    Open,
    OpenOnce,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lifecycle {
    /// `initializeCommand`, which runs on the host. Empty unless granted.
    pub initialize: Vec<Task>,
    /// What runs in the box, in order.
    pub steps: Vec<Step>,
    /// The editor opens once this stage is done.
    pub wait_for: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Initialize,
    OnCreate,
    UpdateContent,
    PostCreate,
    PostStart,
    PostAttach,
}

/// One lifecycle command from one source. Its tasks run in parallel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub stage: Stage,
    /// Who asked, in words: `devcontainer.json`, `the image`.
    pub source: String,
    pub tasks: Vec<Task>,
    /// Each task's words with the host's private variables by name, for the record.
    #[serde(default)]
    pub shown: Vec<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Its key, in the object form.
    pub name: Option<String>,
    /// A command in the string form is `/bin/sh -c COMMAND`.
    pub argv: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dotfiles {
    pub repository: String,
    /// Relative to the remote user's home, or absolute.
    pub target: String,
    pub install_command: Option<String>,
}
