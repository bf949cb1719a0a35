//! Puts the gateway's questions about hosts to the user, and keeps the answers that are to last.

use std::net::IpAddr;
use std::os::fd::BorrowedFd;
use std::sync::{Mutex, PoisonError};

use lbox_agent::{Broker, Decision};
use lbox_base::{Report, Result, text};
use lbox_net::Name;
use lbox_plan::{NetList, NetworkEditor};
use lbox_supervisor::boxes::BoxDir;

use super::Steward;
use crate::{agent, output, start};

impl Steward {
    /// Whatever goes wrong, the gateway gets an answer, and it is a denial unless the user allowed.
    pub(super) fn answer_for(&self, host: String, port: u16, gateway: BorrowedFd<'_>) -> Result<()> {
        let (answer, until_stop) = match self.decide(&host, port, gateway) {
            Ok(Decision::UntilStop) => (Ok(()), true),
            // Once it is a rule, taking the rule away must be enough to end it.
            Ok(Decision::Always) => (Ok(()), !self.remember(NetList::AllowPublic, &host)),
            Ok(Decision::Never) => {
                self.remember(NetList::Deny, &host);
                (Err("it was denied on the host".into()), false)
            }
            Err(report) => (Err(text::one_line(&report.message)), false),
        };
        lbox_supervisor::gateway::connect(&self.dir())?.answer(host, answer, until_stop)
    }

    fn decide(&self, host: &str, port: u16, gateway: BorrowedFd<'_>) -> Result<Decision> {
        if !is_one_host(host) {
            return Err(Report::new("it is neither a name nor an address"));
        }
        let broker = Broker::connect_or_start(&agent::places(&self.context), agent::broker_command)?;
        broker.decide(self.caller.clone(), host.into(), port, gateway)
    }

    /// Whether the rule was saved and now holds.
    fn remember(&self, list: NetList, host: &str) -> bool {
        // Otherwise an older policy could overtake a newer one.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let (context, dir) = (&self.context, self.dir());
        let settings =
            NetworkEditor { dirs: &context.dirs, home: &context.user.home, project: Some(&self.project) };
        let applied = settings.add(list, host).and_then(|_| {
            let record = dir.record()?.ok_or_else(|| Report::new("the box has gone"))?;
            start::refresh_network(context, &dir, &record)?;
            // The rule is the project's.
            for (dir, record) in dir.others()? {
                start::refresh_network(context, &dir, &record)
                    .unwrap_or_else(|report| output::error(&report));
            }
            Ok(())
        });
        let applied =
            applied.map_err(|report| report.during(format!("cannot remember the answer for {host}")));
        applied.inspect_err(output::error).is_ok()
    }

    fn dir(&self) -> BoxDir {
        self.context.box_dir(&self.project)
    }
}

/// The gateway reads the box's traffic, so what it sends is checked before it is shown or saved as a rule.
fn is_one_host(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok() || text.parse::<Name>().is_ok_and(|name| name.as_str() == text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_canonical_name_or_an_address_is_asked_about() {
        for host in ["example.org", "203.0.113.7", "2001:db8::1"] {
            assert!(is_one_host(host), "{host}");
        }
        for host in ["", "*.org", "0.0.0.0/0", "host:22", "Example.org", "a.org\x1b[2J", "a.org\nPort: 1"] {
            assert!(!is_one_host(host), "{host:?}");
        }
    }
}
