//! The key by which a client knows a box. The box can read it, so it proves nothing more.

use std::{env, fmt};

use lbox_base::stored::Stored;
use lbox_base::{Context, Result};
use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

/// Carries the key from the host to the server.
pub(crate) const VARIABLE: &str = "LBOX_SSH_HOST_KEY";

#[derive(Serialize, Deserialize)]
pub struct HostKey {
    /// In hexadecimal.
    ed25519_seed: String,
}

impl Stored for HostKey {
    const VERSION: u32 = 1;
}

impl HostKey {
    pub fn generate() -> Result<Self> {
        let mut seed = [0; 32];
        getrandom(&mut seed, GetRandomFlags::empty()).context("cannot make a host key")?;
        Ok(Self { ed25519_seed: hex::encode(seed) })
    }

    /// As `known_hosts` has it.
    pub fn public(&self) -> Result<String> {
        self.private()?.public_key().to_openssh().context("cannot write the host key")
    }

    /// The variable that the server must be started with.
    pub fn into_variable(self) -> (String, String) {
        (VARIABLE.into(), self.ed25519_seed)
    }

    pub(crate) fn from_variable() -> Result<Self> {
        Ok(Self { ed25519_seed: env::var(VARIABLE).context("the SSH server got no host key")? })
    }

    pub(crate) fn private(&self) -> Result<PrivateKey> {
        let mut seed = [0; 32];
        hex::decode_to_slice(&self.ed25519_seed, &mut seed).context("the box's host key is damaged")?;
        Ok(Ed25519Keypair::from_seed(&seed).into())
    }
}

impl fmt::Debug for HostKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("HostKey").finish_non_exhaustive()
    }
}
