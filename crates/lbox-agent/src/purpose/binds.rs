//! The servers that a connection has proved to be talking to.

use crate::wire::{Bind, Request};

/// OpenSSH's limits.
const MAX_BINDS: usize = 16;
const MAX_SESSION_ID: usize = 128;
/// Room for the largest RSA host certificate.
const MAX_MESSAGE: usize = 32 << 10;

/// Verified session-bind messages, first hop first.
#[derive(Debug, Default)]
pub struct Binds(Vec<Vec<u8>>);

impl Binds {
    pub fn add(&mut self, bind: Bind<'_>) -> Result<(), &'static str> {
        let message = Request::Bind(bind).encode();
        if self.0.contains(&message) {
            return Ok(());
        }
        if self.0.len() >= MAX_BINDS || bind.session.len() > MAX_SESSION_ID || message.len() > MAX_MESSAGE {
            return Err("too many or too large session-binds");
        }
        if self.iter().any(|earlier| !earlier.is_forwarding || earlier.session == bind.session) {
            return Err("a session-bind on a connection that is already bound");
        }
        if !lbox_keys::verify(bind.host_key, bind.session, bind.signature) {
            return Err("a session-bind whose signature is wrong");
        }
        self.0.push(message);
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = Bind<'_>> {
        self.0.iter().filter_map(|message| match Request::parse(message) {
            Ok(Request::Bind(bind)) => Some(bind),
            _ => None,
        })
    }

    pub fn messages(&self) -> &[Vec<u8>] {
        &self.0
    }

    #[cfg(test)]
    pub fn unverified(binds: &[Bind<'_>]) -> Self {
        Self(binds.iter().map(|bind| Request::Bind(*bind).encode()).collect())
    }
}
