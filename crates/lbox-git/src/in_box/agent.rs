//! The agent at `SSH_AUTH_SOCK`: the broker, unless the user runs another in the box.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use lbox_agent::in_box::{Client, Refusal};
use lbox_base::Result;

use super::error::Error;
use crate::key::PublicKey;

pub const VARIABLE: &str = "SSH_AUTH_SOCK";
/// For where the variable has been dropped, as under `sudo`.
const BROKER_SOCKET: &str = "/.lbox/sockets/agent.sock";

pub fn socket() -> Option<OsString> {
    let broker = || Path::new(BROKER_SOCKET).exists().then(|| BROKER_SOCKET.into());
    std::env::var_os(VARIABLE).or_else(broker).filter(|socket| !socket.is_empty())
}

pub fn connect() -> Result<Client, Error> {
    Client::connect(socket().ok_or(Error::NoAgent)?).map_err(Error::Agent)
}

pub fn keys(agent: &Client) -> Result<Vec<PublicKey>, Error> {
    let keys = agent.keys().map_err(Error::Agent)?;
    Ok(keys.into_iter().filter_map(|key| PublicKey::from_blob(key.blob)).collect())
}

pub fn last_refusal(agent: &Client) -> Option<Refusal> {
    agent.last_refusal().ok().flatten()
}

/// Git's `gpg.ssh.defaultKeyCommand`.
pub fn print_default_key() -> Result<ExitCode> {
    let keys = keys(&connect()?)?;
    // Forges verify commits by plain keys, and certificates expire.
    let key = keys.iter().min_by_key(|key| key.algorithm.contains("-cert-")).ok_or(Error::NoKeys)?;
    // Git 2.34 does not know the prefix, and every version does without it for these types.
    let prefix = if key.algorithm.starts_with("ssh-") { "" } else { "key::" };
    super::print(&format!("{prefix}{key}\n"))
}
