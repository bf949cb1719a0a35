//! What can go wrong in a pull or a push, and what to do about it.

use std::io;
use std::path::PathBuf;

use lbox_base::{Hinted, Report};
use rustix::io::Errno;

use crate::digest::Digest;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{host} has no such {what}")]
    NotFound { host: String, what: &'static str },
    #[error("{host} denied access {}", if *logged_in { "with your credentials" } else { "without credentials" })]
    Denied { host: String, logged_in: bool },
    #[error("{host} answered {status}{detail}")]
    Status { host: String, status: reqwest::StatusCode, detail: String },
    #[error("{host} sent nothing for {seconds} s")]
    Stalled { host: String, seconds: u64 },
    #[error("the connection to {host} failed: {cause}")]
    Connection { host: String, cause: String },
    #[error("the certificate of {host} is not trusted: {cause}")]
    Certificate { host: String, cause: String },
    #[error("{host} {what}")]
    Protocol { host: String, what: String },
    #[error("{host} points to {target} over plain HTTP")]
    Insecure { host: String, target: String },
    #[error("cannot set up the HTTP client: {0}")]
    Client(String),
    #[error("the {what} is larger than the limit of {}", lbox_base::text::size(*limit))]
    TooLarge { what: &'static str, limit: u64 },
    #[error("the archive has more than {0} entries")]
    TooManyEntries(u64),
    #[error("the {what} has digest {actual}, but should have {expected}")]
    WrongDigest { what: &'static str, expected: Digest, actual: Digest },
    #[error("the {what} is malformed: {cause}")]
    Malformed { what: &'static str, cause: String },
    #[error("the image is for {offered}, but this machine is {wanted}")]
    Platform { wanted: String, offered: String },
    #[error("this is not an image that lbox can run: {0}")]
    Unsupported(String),
    #[error("a layer is corrupt: {0}")]
    Corrupt(String),
    #[error("cannot unpack /{path}: {source}")]
    Unpack { path: String, source: io::Error },
    #[error("cannot pack /{path}: {source}")]
    Pack { path: String, source: io::Error },
    #[error("cannot write to {}: {source}", path.display())]
    Store { path: PathBuf, source: io::Error },
    #[error("{0}")]
    Record(Report),
    #[error("{0}")]
    Refused(Report),
    #[error("{} is malformed: {cause}", path.display())]
    Settings { path: PathBuf, cause: String },
    #[error("`{0}` is not a registry's address")]
    Location(String),
    #[error("{} blocks this registry", .0.display())]
    Blocked(PathBuf),
    #[error("stopped because another layer failed")]
    Cancelled,
}

impl Error {
    /// Whether the same request may work a moment later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Stalled { .. } | Self::Connection { .. } => true,
            Self::Status { status, .. } => matches!(status.as_u16(), 408 | 429 | 500 | 502..=504),
            _ => false,
        }
    }

    /// Whether the fault is on this machine, so that no other mirror would do better.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Client(_) | Self::Unpack { .. } | Self::Store { .. } | Self::Record(_))
    }
}

impl Hinted for Error {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotFound { .. } => "check the image's name and tag",
            Self::Denied { host, .. } => {
                return Some(format!(
                    "check the image's name; if it is private, run `podman login {host}` or \
                     `docker login {host}`, or add the credentials to ~/.docker/config.json"
                ));
            }
            Self::Status { status, .. } if status.as_u16() == 429 => {
                "the registry limits pulls: wait, log in, or set a mirror under [registries] in config.toml"
            }
            Self::Status { .. } | Self::Protocol { .. } => {
                "check that the name points to a container registry, or try again later"
            }
            Self::Stalled { .. } => "try again, or raise `timeout` under [registries] in config.toml",
            Self::Connection { .. } => {
                "check the registry's name, the network and HTTPS_PROXY; a registry without TLS must be \
                 listed in `plain_http` under [registries] in config.toml"
            }
            Self::Certificate { .. } => "add its CA to the host's store, or name a bundle in SSL_CERT_FILE",
            Self::Insecure { .. } => {
                "serve it over HTTPS; a registry without TLS may also point to hosts in `plain_http`"
            }
            Self::Client(_) => "check HTTPS_PROXY and HTTP_PROXY",
            Self::WrongDigest { .. } => {
                "try again; if it persists, the registry's copy is damaged or altered"
            }
            Self::TooLarge { .. } | Self::TooManyEntries(_) | Self::Malformed { .. } | Self::Corrupt(_) => {
                "rebuild the image and push it again, or use another tag"
            }
            Self::Platform { .. } => "use an image that is built for this machine",
            Self::Unsupported(_) => "use an OCI image, or a Docker image of schema 2",
            Self::Pack { source, .. } if source.kind() == io::ErrorKind::InvalidFilename => {
                "rename or remove the file in the step that makes it"
            }
            Self::Pack { source, .. } | Self::Unpack { source, .. } | Self::Store { source, .. } => {
                disk_hint(source)
            }
            Self::Record(report) | Self::Refused(report) => return report.hint.clone(),
            Self::Settings { .. } => "correct the file, or move it away",
            Self::Location(_) => "write it as HOST, HOST:PORT or HOST/PATH",
            Self::Blocked(_) => "use another registry, or remove `blocked` from that file",
            Self::Cancelled => return None,
        };
        Some(hint.to_owned())
    }
}

fn disk_hint(error: &io::Error) -> &'static str {
    match Errno::from_io_error(error) {
        Some(Errno::NOSPC | Errno::DQUOT) => "free some disk space, or point XDG_DATA_HOME to a larger disk",
        Some(Errno::NOTSUP) => "point XDG_DATA_HOME to a file system with extended attributes",
        Some(Errno::PERM | Errno::INVAL) => {
            "run `lbox doctor` to check the subordinate ids and the data folder"
        }
        _ => "check that the data folder is a writable folder, or set XDG_DATA_HOME",
    }
}
