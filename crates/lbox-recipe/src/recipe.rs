//! What to build, with every variable expanded and every image found.

use std::collections::BTreeMap;

use lbox_image::{Config, Image};
use serde::Serialize;

/// Only the stages that the result needs. Each uses earlier ones only, and the last is the result.
#[derive(Debug, Clone, PartialEq)]
pub struct Recipe {
    pub stages: Vec<Stage>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stage {
    /// Its `AS` name, for progress.
    pub name: Option<String>,
    /// `None` is `scratch`.
    pub base: Option<Tree>,
    /// What changes files. All else is in `config`, or in the steps that it bears on.
    pub steps: Vec<Step>,
    /// As it is after the last instruction.
    pub config: Config,
}

/// Files that a stage starts from, or that a step reads.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Tree {
    Image(Box<Image>),
    /// An index into [`Recipe::stages`].
    Stage(usize),
    /// A folder of the host, by the name that the build gives it.
    Context(String),
}

/// The name of the context that `COPY` reads when it has no `--from`.
pub const MAIN_CONTEXT: &str = "";

#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub origin: Origin,
    pub action: Action,
}

/// Where a step was asked for. It is untrusted text, and has no part in the step's cache key.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    /// `Dockerfile:12`, or a Feature's id.
    pub place: String,
    /// As written, so with no variable's value in it.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Action {
    Run(Run),
    Copy(Copy),
    /// `WORKDIR`. The folders that it makes belong to `user`.
    MakeFolder {
        path: String,
        user: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Run {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Proxy arguments that no `ARG` declares. They have no part in the cache key.
    pub unkeyed_env: BTreeMap<String, String>,
    /// As `USER` takes it. Empty is root.
    pub user: String,
    pub directory: String,
    pub mounts: Vec<Mount>,
    pub network: Network,
    /// `--security=insecure`: all capabilities of the box.
    pub privileged: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub enum Network {
    #[default]
    Default,
    None,
    /// Still behind the gateway.
    Host,
}

/// Targets are absolute. No mount leaves a trace in the layer.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Mount {
    /// What is written to a writable one is dropped.
    Bind {
        from: Tree,
        source: String,
        target: String,
        writable: bool,
    },
    Cache {
        id: String,
        target: String,
        read_only: bool,
        sharing: Sharing,
        seed: Option<(Tree, String)>,
        access: Access,
    },
    Tmpfs {
        target: String,
        size: Option<u64>,
    },
    Secret {
        id: String,
        target: Option<String>,
        variable: Option<String>,
        required: bool,
        access: Access,
    },
    Ssh {
        id: String,
        target: String,
        required: bool,
        access: Access,
    },
    /// A read-only, executable file: a heredoc with a `#!` line, or a Feature's wrapper.
    Script {
        target: String,
        text: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Sharing {
    Shared,
    Private,
    Locked,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Access {
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
}

/// `COPY` or `ADD`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Copy {
    /// Where each [`Source::Path`] is looked up.
    pub from: Tree,
    pub sources: Vec<Source>,
    /// Absolute. It ends in a slash if it was written as a folder.
    pub destination: String,
    /// As `--chown` takes it.
    pub owner: Option<String>,
    /// As `--chmod` takes it: octal or symbolic.
    pub mode: Option<String>,
    pub link: bool,
    pub parents: bool,
    pub exclude: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Source {
    Path {
        pattern: String,
        unpack: bool,
    },
    /// A heredoc.
    Text {
        name: String,
        text: String,
    },
    Remote(Remote),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Remote {
    Url {
        url: String,
        checksum: Option<String>,
        unpack: bool,
    },
    Git {
        url: String,
        reference: Option<String>,
        folder: Option<String>,
        checksum: Option<String>,
        keep_git_dir: bool,
    },
}

impl Recipe {
    /// An image as it is, to which Features can be added.
    pub fn of_image(image: Image) -> Self {
        let config = image.config.clone();
        let base = Some(Tree::Image(Box::new(image)));
        Self { stages: vec![Stage { name: None, base, steps: Vec::new(), config }] }
    }
}
