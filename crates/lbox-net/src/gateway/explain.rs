//! Explains what would become of a connection, without making it.

use std::time::Duration;

use tokio::time::timeout;

use super::Gateway;
use super::target::Target;
use crate::{Destination, Explanation, Verdict};

/// The control socket's client waits twice as long.
const PATIENCE: Duration = Duration::from_secs(5);

impl Gateway {
    /// Looks a name up only once the name itself is allowed.
    pub(super) async fn explain(&self, destination: &Destination) -> Explanation {
        let Destination { host, port, transport } = destination;
        let mut told = self.policy.borrow().explain(destination);
        let is_approved = told.verdict == Verdict::Ask && self.asks.allows(&host.to_string());
        if is_approved {
            (told.verdict, told.rule) = (Verdict::Allow, None);
            told.reason = "you approved it until the box stops".into();
        }
        if told.verdict != Verdict::Allow {
            return told;
        }
        if let Some(name) = host.name() {
            match timeout(PATIENCE, self.resolve(name)).await {
                Ok(Ok(addresses)) => told.addresses = addresses,
                Ok(Err(error)) => {
                    return Explanation { reason: format!("{}, but {error}", told.reason), ..told };
                }
                Err(_) => {
                    return Explanation {
                        reason: format!("{}, but its look-up is slow", told.reason),
                        ..told
                    };
                }
            }
        }
        let mut target =
            Target::new(destination.to_string(), host.names().into(), told.addresses.clone(), *port);
        target.transport = *transport;
        match self.keep_open_addresses(&mut target).await {
            Ok(()) => Explanation { addresses: target.addresses, ..told },
            Err((reason, rule)) => Explanation { verdict: Verdict::Deny, reason, rule, ..told },
        }
    }
}
