//! What can keep git in a box from signing or verifying, and what to do about it.

use std::io;
use std::path::PathBuf;

use lbox_base::Hinted;

use crate::{GPG_OPTIONS, NO_AGENT_OPTIONS};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this box has no SSH agent to sign with")]
    NoAgent,
    #[error("cannot talk to the SSH agent")]
    Agent(#[source] io::Error),
    #[error("the SSH agent offers this box no keys")]
    NoKeys,
    #[error("the SSH agent does not offer this box the key {0}")]
    NotOffered(String),
    #[error("not signed: {0}")]
    Refused(String),
    #[error("the signing key {} is not in this box", .0.display())]
    NoSuchKey(PathBuf),
    #[error("{} is not an SSH key", .0.display())]
    NotAKey(PathBuf),
    #[error("{} exists already", .0.display())]
    SignatureExists(PathBuf),
    #[error("{task} needs `{program}`, which this box does not have")]
    NeedsOpenSsh { task: &'static str, program: &'static str },
    #[error("cannot sign with {0}: such keys stay on the host, and no key in this box could sign")]
    NoGpgKey(&'static str),
    #[error("checking this signature needs `{0}`, which this box does not have")]
    NeedsGpg(String),
    #[error("the option {0} is missing or has a bad value")]
    BadOption(&'static str),
    #[error("the signature is not valid: {0}")]
    BadSignature(String),
    #[error("the key {0} is revoked")]
    Revoked(String),
    #[error("no allowed signer matches")]
    NoSigner,
}

impl Error {
    pub fn needs_keygen(task: &'static str) -> Self {
        Self::NeedsOpenSsh { task, program: "ssh-keygen" }
    }
}

impl Hinted for Error {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoAgent => NO_AGENT_OPTIONS,
            Self::Agent(_) => "check SSH_AUTH_SOCK in the box, or restart the box",
            Self::NoKeys | Self::NotOffered(_) => {
                "on the host, see `lbox keys list`; add the key with `ssh-add`, or attach it with `lbox keys attach`"
            }
            Self::NoSuchKey(_) | Self::NotAKey(_) => {
                "`git config --show-origin user.signingkey` shows where it is set: remove it there, or set it \
                 to `key::` and the text of the public key"
            }
            Self::SignatureExists(_) => "remove it to sign again",
            Self::NeedsOpenSsh { .. } => "install openssh-client (openssh-clients on Fedora) in the image",
            Self::NoGpgKey(_) => GPG_OPTIONS,
            Self::NeedsGpg(_) => "install GnuPG in the image, or check the signature on the host",
            Self::BadOption(_) => "the options are those of `ssh-keygen -Y`",
            Self::Refused(_) | Self::BadSignature(_) | Self::Revoked(_) | Self::NoSigner => return None,
        };
        Some(hint.into())
    }
}
