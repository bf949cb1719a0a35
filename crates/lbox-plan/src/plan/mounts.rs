//! What is mounted in a box.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Service;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    pub source: MountSource,
    /// An absolute path in the box, or one that starts with `~/` for the remote user's home.
    pub target: String,
    pub read_only: bool,
}

impl Mount {
    /// The host's path, if this is a bind.
    pub(crate) fn bound(&self) -> Option<&Path> {
        match &self.source {
            MountSource::Bind(path) => Some(path),
            _ => None,
        }
    }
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
