//! Holds connections to an undecided host while the user is asked about it.
//!
//! The question leaves as an [`Announcement`], and its answer comes back over the control socket.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use super::Gateway;
use crate::Announcement;

/// Hosts in question at one time.
const MAX_QUESTIONS: usize = 16;
/// Connections that wait for one answer.
const MAX_HELD: usize = 64;
/// The broker's own limit normally ends a question well before this.
const PATIENCE: Duration = Duration::from_secs(300);
const NO_ANSWER: &str = "no answer came from the host";

/// Allowed, or why not.
type Answer = Result<(), String>;

#[derive(Default)]
pub struct Asks {
    can_ask: bool,
    /// The hosts that are allowed until the box stops. Each took an answer, which bounds them.
    allowed: RefCell<HashSet<String>>,
    open: RefCell<HashMap<String, watch::Sender<Option<Answer>>>>,
}

impl Gateway {
    /// Whether the user lets the box reach `host`, a name or an address, and otherwise why not.
    /// An answer covers every port, and says nothing of the addresses that a name leads to.
    pub(super) async fn ask(&self, host: &str, port: u16) -> Answer {
        self.asks.wait(host, || (self.announce)(Announcement::Ask { host: host.into(), port })).await
    }
}

impl Asks {
    pub fn new(can_ask: bool) -> Self {
        Self { can_ask, ..Self::default() }
    }

    /// Whether an earlier answer allowed `host` until the box stops.
    pub fn allows(&self, host: &str) -> bool {
        self.allowed.borrow().contains(host)
    }

    /// Releases the connections that wait for `host`.
    pub fn settle(&self, host: &str, answer: Answer, until_stop: bool) {
        if until_stop && answer.is_ok() {
            self.allowed.borrow_mut().insert(host.into());
        }
        if let Some(question) = self.open.borrow_mut().remove(host) {
            question.send_replace(Some(answer));
        }
    }

    async fn wait(&self, host: &str, put_question: impl FnOnce()) -> Answer {
        if self.allows(host) {
            return Ok(());
        }
        if !self.can_ask {
            return Err("it needs approval, which a build cannot ask for".into());
        }
        let mut answers = self.join(host, put_question)?;
        let answered = timeout(PATIENCE, answers.wait_for(Option::is_some)).await;
        answered.ok().and_then(|answer| answer.ok()?.clone()).unwrap_or_else(|| {
            self.settle(host, Err(NO_ANSWER.into()), false);
            Err(NO_ANSWER.into())
        })
    }

    fn join(
        &self,
        host: &str,
        put_question: impl FnOnce(),
    ) -> Result<watch::Receiver<Option<Answer>>, String> {
        let mut open = self.open.borrow_mut();
        match open.get(host) {
            Some(question) if question.receiver_count() < MAX_HELD => Ok(question.subscribe()),
            Some(_) => Err("too many connections already wait for an answer about it".into()),
            None if open.len() >= MAX_QUESTIONS => Err("too many hosts already wait for an answer".into()),
            None => {
                put_question();
                Ok(open.entry(host.into()).or_default().subscribe())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_asked_about_once_and_the_waiting_is_bounded() {
        let (asks, mut questions) = (Asks::new(true), 0);
        let held: Vec<_> = (0..1000).filter_map(|_| asks.join("a.org", || questions += 1).ok()).collect();
        assert_eq!((held.len(), questions), (MAX_HELD, 1));
        let others = (0..1000).filter(|n| asks.join(&format!("{n}.org"), || questions += 1).is_ok()).count();
        assert_eq!((others, questions), (MAX_QUESTIONS - 1, MAX_QUESTIONS));

        asks.settle("a.org", Err("no".into()), true);
        assert!(held.iter().all(|answers| *answers.borrow() == Some(Err("no".into()))));
        assert!(!asks.allows("a.org") && asks.join("a.org", || ()).is_ok());
    }
}
