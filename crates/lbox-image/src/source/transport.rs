//! The settings that bear on every connection.

use std::time::Duration;

use super::{Environment, Registries, is_loopback};
use crate::reference::split_port;

const DEFAULT_TIMEOUT: u32 = 20;

#[derive(Debug)]
pub struct Transport {
    pub timeout: Duration,
    pub environment: Environment,
    pub plain_http: Vec<String>,
    pub any_plain_http: bool,
}

impl Transport {
    pub fn new(registries: &Registries, environment: Environment) -> Self {
        let timeout = Duration::from_secs(registries.timeout.map_or(DEFAULT_TIMEOUT, u32::from).into());
        Self { timeout, environment, plain_http: registries.plain_http.clone(), any_plain_http: false }
    }

    /// Whether `HOST[:PORT]` may be reached without TLS.
    pub fn allows_plain_http(&self, host: &str) -> bool {
        let (name, _) = split_port(host);
        let listed = |entry: &String| entry.eq_ignore_ascii_case(host) || entry.eq_ignore_ascii_case(name);
        self.any_plain_http || is_loopback(name) || self.plain_http.iter().any(listed)
    }
}
