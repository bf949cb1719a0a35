//! A service, with every short form spelt out.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

/// `None` is a name without a value, which Compose looks up among the project's variables.
pub type Variables = BTreeMap<String, Option<String>>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Service {
    /// Only letters, digits, `.`, `_` and `-`, and not only dots.
    pub name: String,
    /// With `build`, the name of the result. One of the two is always there.
    pub image: Option<String>,
    pub build: Option<Build>,
    pub platform: Option<String>,
    /// lbox pulls what is missing, so a policy that asks for anything else is in `unhonoured` too.
    pub pull_policy: Option<String>,
    pub profiles: Vec<String>,

    /// An empty list clears the image's.
    pub command: Option<Vec<String>>,
    pub entrypoint: Option<Vec<String>>,
    pub user: Option<String>,
    pub group_add: Vec<String>,
    pub working_dir: Option<String>,
    /// Wins over `env_file`.
    pub environment: Variables,
    /// Not read yet. A later one wins.
    pub env_file: Vec<EnvFile>,
    pub init: Option<bool>,
    pub tty: bool,
    pub stdin_open: bool,

    /// From `volumes`, then from `tmpfs`.
    pub mounts: Vec<Mount>,
    pub volumes_from: Vec<VolumesFrom>,
    pub secrets: Vec<FileUse>,
    pub configs: Vec<FileUse>,

    pub hostname: Option<String>,
    pub container_name: Option<String>,
    pub network_mode: NetworkMode,
    /// The aliases on each network: `default` if the file names none, and empty with a `network_mode`.
    /// [`super::Model::names_on`] gives all names that lead to the service.
    pub networks: BTreeMap<String, Vec<String>>,
    /// A service, and the name by which this one knows it.
    pub links: Vec<(String, String)>,
    /// One for each port of a range.
    pub ports: Vec<Port>,
    /// A name, and an address or `host-gateway`.
    pub extra_hosts: Vec<(String, String)>,

    /// With what `links`, `volumes_from` and `network_mode` imply.
    pub depends_on: BTreeMap<String, Dependency>,
    pub healthcheck: Option<HealthCheck>,
    pub restart: Restart,
    pub stop_signal: Option<String>,
    pub stop_grace_period: Option<Duration>,

    pub privileged: bool,
    pub read_only: bool,
    pub cap_add: Vec<String>,
    pub cap_drop: Vec<String>,
    pub security_opt: Vec<String>,
    /// As `docker run --device` takes them.
    pub devices: Vec<String>,
    pub gpu: bool,
    /// In bytes.
    pub shm_size: Option<u64>,
    pub ulimits: BTreeMap<String, Ulimit>,
    /// On memory, CPU and processes: the flags of `docker run` without their dashes, and their values.
    pub limits: BTreeMap<String, String>,
    pub sysctls: BTreeMap<String, String>,

    /// Keys that have no effect, such as `logging` or `build.ssh`.
    pub unhonoured: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Build {
    /// An absolute path, or a URL.
    pub context: String,
    /// Relative to the context, or absolute. `None` is `Dockerfile`.
    pub dockerfile: Option<String>,
    pub dockerfile_inline: Option<String>,
    pub args: Variables,
    pub target: Option<String>,
    pub additional_contexts: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub cache_from: Vec<String>,
    pub extra_hosts: Vec<(String, String)>,
    pub network: Option<String>,
    pub no_cache: bool,
    pub pull: bool,
    /// Here a target is the secret's id.
    pub secrets: Vec<FileUse>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct EnvFile {
    pub path: PathBuf,
    pub required: bool,
    /// `format: raw`: quotes and `$` mean nothing.
    pub is_raw: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mount {
    pub source: MountSource,
    pub target: String,
    pub read_only: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum MountSource {
    /// `create`: a missing path is made as a folder.
    Bind { path: PathBuf, create: bool },
    /// `name` is a key of [`super::Model::volumes`], or `None` for an anonymous volume.
    Volume { name: Option<String>, no_copy: bool, subpath: Option<String> },
    /// Options as `docker run --tmpfs` takes them, such as `size=1024` and `mode=1777`.
    Tmpfs { options: Vec<String> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct VolumesFrom {
    pub service: String,
    pub read_only: bool,
}

/// A secret or config, as one service sees it.
#[derive(Debug, Clone, PartialEq)]
pub struct FileUse {
    /// A key of [`super::Model::secrets`] or [`super::Model::configs`].
    pub source: String,
    /// Absolute, except in a build.
    pub target: String,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum NetworkMode {
    /// On [`Service::networks`].
    #[default]
    Networks,
    /// Docker's own bridge: a way out, but no names.
    Bridge,
    None,
    Host,
    Service(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Port {
    pub target: u16,
    /// `None` is any free port. Of a range to choose from, this is the first.
    pub published: Option<u16>,
    pub host_ip: Option<IpAddr>,
    pub protocol: Protocol,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dependency {
    pub condition: Condition,
    pub required: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Condition {
    Started,
    Healthy,
    Completed,
}

/// What is `None` comes from the image.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HealthCheck {
    /// As in an image: `NONE` (also for `disable`), `CMD` and arguments, or `CMD-SHELL` and a line.
    pub test: Option<Vec<String>>,
    pub interval: Option<Duration>,
    pub timeout: Option<Duration>,
    pub start_period: Option<Duration>,
    pub start_interval: Option<Duration>,
    pub retries: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Restart {
    #[default]
    No,
    OnFailure {
        limit: Option<u32>,
    },
    Always,
    UnlessStopped,
}

/// -1 is no limit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ulimit {
    pub soft: i64,
    pub hard: i64,
}
