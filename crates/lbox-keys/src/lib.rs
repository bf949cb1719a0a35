//! The user's SSH keys and known hosts.
//!
//! Start with [`Keyring`]: it lists the keys of the host's agent, of key files and of lbox's own, tells which
//! of them a project sees, and signs. It never asks for approval, which is the broker's job.
//!
//! ```text
//! <data>/keys/v1/NAME.key         lbox's own keys: OpenSSH format, always encrypted
//! <data>/keys/attachments.json    which keys each project sees
//! <data>/keys/files.json          key files that the user's ssh configuration does not name
//! <data>/keys/lock                held by whoever changes any of them
//! ```

mod attachments;
mod error;
pub mod fields;
mod files;
mod key;
mod key_file;
mod keyring;
mod known_hosts;
mod own;
mod pattern;
mod signer;
mod signing;
mod ssh_config;
mod upstream;

pub use attachments::{Attached, Visibility};
pub use error::Error;
pub use key::{Key, Source, fingerprint, verify};
pub use key_file::private_path;
pub use keyring::{Keyring, Listing};
pub use known_hosts::KnownHosts;
pub use own::KeyType;
pub use signing::{AskPassphrase, PassphraseRequest, SignRequest, UNLOCKED_FOR};
pub use zeroize::Zeroizing;
