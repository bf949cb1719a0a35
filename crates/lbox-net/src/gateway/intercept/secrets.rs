//! What a gateway is told about secrets. It travels apart from the policy, which is shown and logged.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Authority;
use crate::Rule;

#[derive(Clone, Serialize, Deserialize)]
pub struct Secrets {
    pub authority: Authority,
    pub secrets: Vec<Secret>,
    /// All the CAs that may vouch for a real server, as PEM: the host's store and its `SSL_CERT_FILE`.
    /// The gateway cannot read the user's files. Leave out any file that a box can write.
    pub host_cas: String,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    pub name: String,
    /// What the box holds instead of the value.
    pub placeholder: String,
    pub value: String,
    /// Names, `*.name`s or addresses. One without a port means port 443.
    pub hosts: Vec<Rule>,
}

impl fmt::Debug for Secrets {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Secrets").field("secrets", &self.secrets).finish_non_exhaustive()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Secret")
            .field("name", &self.name)
            .field("hosts", &self.hosts)
            .finish_non_exhaustive()
    }
}
