//! What can go wrong with a key, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use lbox_base::Hinted;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the SSH agent at {}: {cause}", .socket.display())]
    Agent { socket: PathBuf, cause: io::Error },
    #[error("the key is in an SSH agent, but the host has none now")]
    NoAgent,
    #[error("the host's SSH agent refused to sign")]
    AgentRefused,
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is in the legacy PEM format", .0.display())]
    LegacyPem(PathBuf),
    #[error("{} is in PuTTY's format", .0.display())]
    Putty(PathBuf),
    #[error("{} is not an OpenSSH private key", .0.display())]
    NotPrivateKey(PathBuf),
    #[error("{} is damaged: {cause}", .path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} no longer holds the key that was asked for", .0.display())]
    Replaced(PathBuf),
    #[error("lbox cannot itself sign with {0}")]
    Unsupported(String),
    #[error("an RSA signature with SHA-1 was asked for, which is not safe")]
    Sha1,
    #[error("no passphrase was given for {0}")]
    NoPassphrase(String),
    #[error("wrong passphrase for {0}")]
    WrongPassphrase(String),
    #[error("the passphrase is empty, and lbox keeps only encrypted keys")]
    EmptyPassphrase,
    #[error("{0:?} cannot be the name of a key")]
    BadName(String),
    #[error("{0:?} is not a type of key")]
    BadType(String),
    #[error("a key named {0} exists")]
    NameTaken(String),
    #[error("lbox already has this key, as {0}")]
    AlreadyImported(String),
    #[error("lbox has no key of its own named {0}")]
    NotOwn(String),
    #[error("no key has the name, fingerprint or comment {0:?}")]
    NoSuchKey(String),
    #[error("{selector:?} could mean several keys: {}", .fingerprints.join(", "))]
    Ambiguous { selector: String, fingerprints: Vec<String> },
    #[error("{0:?} is not a key that this project sees")]
    NotAttached(String),
    #[error("{} is not a remembered key file", .0.display())]
    NotRegistered(PathBuf),
}

impl Hinted for Error {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NotRegistered(_) => "lbox remembers only the files that git's user.signingKey has named",
            Self::LegacyPem(path) => {
                return Some(format!("convert it in place with `ssh-keygen -p -f {}`", quoted(path)));
            }
            Self::Putty(path) => {
                let path = quoted(path);
                return Some(format!("convert it with `puttygen {path} -O private-openssh-new -o NEW_FILE`"));
            }
            Self::Agent { .. } | Self::NoAgent => {
                "check that `ssh-add -l` works on the host, then run any lbox command in that terminal"
            }
            Self::AgentRefused => {
                "unlock the agent or touch the key; `ssh-add -l` on the host lists its keys"
            }
            Self::Unreadable { .. } => "check the path and its permissions",
            Self::NotPrivateKey(_) => "name the file that starts with BEGIN OPENSSH PRIVATE KEY",
            Self::Damaged { .. } => "restore the file from a backup",
            Self::Replaced(_) | Self::NoPassphrase(_) | Self::WrongPassphrase(_) => "try again",
            Self::Unsupported(_) => "load the key into the host's agent with `ssh-add`",
            Self::Sha1 => "use an Ed25519 key, or a client and a server that know rsa-sha2-256",
            Self::EmptyPassphrase => "choose a passphrase",
            Self::BadName(_) => "use up to 64 letters, digits and `._-@`, starting with a letter or a digit",
            Self::BadType(_) => "use ed25519, ecdsa, ecdsa-384, ecdsa-521, rsa or rsa-4096",
            Self::NameTaken(_) => "choose another name, or delete that key first",
            Self::AlreadyImported(_) => "use it by that name",
            Self::NotOwn(_) | Self::NoSuchKey(_) | Self::NotAttached(_) => "see `lbox keys list`",
            Self::Ambiguous { .. } => "name the key by its fingerprint",
        };
        Some(hint.to_owned())
    }
}

/// A path as one word of a shell command.
fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if is_plain { path.into_owned() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}
