//! Whose turn it is, and what earlier answers have settled. The time is passed in.

use std::collections::HashMap;
use std::time::Duration;

use super::{Allowed, Answer, Denied, MINUTES, Scope};
use crate::Caller;

const TERM: Duration = Duration::from_secs(60 * MINUTES as u64);
const MAX_WAITING: usize = 32;
/// A box whose prompts came to nothing this often within [`WINDOW`] gets no more until that has passed.
const MAX_FRUITLESS: usize = 8;
const WINDOW: Duration = Duration::from_secs(60);

pub type Ticket = u64;

#[derive(Debug, Default)]
pub struct Ledger {
    accounts: HashMap<Caller, Account>,
    last_ticket: Ticket,
    turns_taken: u64,
    on_screen: Option<Ticket>,
}

#[derive(Debug, Default)]
struct Account {
    /// Each with its end.
    approvals: Vec<(Scope, Duration)>,
    muted_until: Duration,
    fruitless: Vec<Duration>,
    waiting: Vec<Ticket>,
    last_turn: u64,
}

impl Ledger {
    /// The verdict, if there is no need to ask.
    pub fn settled(
        &self,
        caller: &Caller,
        scope: Option<&Scope>,
        now: Duration,
    ) -> Option<Result<Allowed, Denied>> {
        let account = self.accounts.get(caller)?;
        if now < account.muted_until {
            Some(Err(Denied::StillMuted))
        } else if account.approvals.iter().any(|(approved, end)| Some(approved) == scope && now < *end) {
            Some(Ok(Allowed::Covered))
        } else if account.fruitless.iter().filter(|time| now < **time + WINDOW).count() >= MAX_FRUITLESS {
            Some(Err(Denied::RateLimited))
        } else {
            None
        }
    }

    pub fn join(&mut self, caller: &Caller) -> Result<Ticket, Denied> {
        let account = self.accounts.entry(caller.clone()).or_default();
        if account.waiting.len() >= MAX_WAITING {
            return Err(Denied::RateLimited);
        }
        self.last_ticket += 1;
        account.waiting.push(self.last_ticket);
        Ok(self.last_ticket)
    }

    /// Boxes take turns, so that one with many requests delays another by one prompt at most.
    pub fn take_turn(&mut self, ticket: Ticket) -> bool {
        let heads = self.accounts.values_mut().filter_map(|it| Some((*it.waiting.first()?, it)));
        match heads.min_by_key(|(head, account)| (account.last_turn, *head)) {
            Some((head, account)) if head == ticket && self.on_screen.is_none() => {
                self.turns_taken += 1;
                account.last_turn = self.turns_taken;
                self.on_screen = Some(ticket);
                true
            }
            _ => false,
        }
    }

    pub fn is_prompting(&self) -> bool {
        self.on_screen.is_some()
    }

    pub fn leave(&mut self, caller: &Caller, ticket: Ticket) {
        self.on_screen.take_if(|shown| *shown == ticket);
        if let Some(account) = self.accounts.get_mut(caller) {
            account.waiting.retain(|waiting| *waiting != ticket);
        }
    }

    /// Takes note of how a prompt ended.
    pub fn note(
        &mut self,
        caller: &Caller,
        scope: Option<&Scope>,
        end: &Result<Answer, Denied>,
        now: Duration,
    ) {
        let account = self.accounts.entry(caller.clone()).or_default();
        match end {
            Ok(Answer::Timed) => account.approvals.extend(scope.map(|scope| (scope.clone(), now + TERM))),
            Ok(Answer::Mute) => (account.muted_until, account.approvals) = (now + TERM, Vec::new()),
            Ok(Answer::Once | Answer::Always | Answer::Passphrase(_)) | Err(Denied::NobodyToAsk) => {}
            Ok(Answer::Deny | Answer::Never) | Err(_) => account.fruitless.push(now),
        }
    }

    pub fn reset(&mut self) {
        for account in self.accounts.values_mut() {
            *account = Account { waiting: std::mem::take(&mut account.waiting), ..Account::default() };
        }
    }

    /// Forgets what has run out, and says whether that was everything.
    pub fn expire(&mut self, now: Duration) -> bool {
        self.accounts.retain(|_, account| {
            account.approvals.retain(|(_, end)| now < *end);
            account.fruitless.retain(|time| now < *time + WINDOW);
            let is_blank = account.approvals.is_empty() && account.fruitless.is_empty();
            !is_blank || !account.waiting.is_empty() || now < account.muted_until
        });
        self.accounts.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Duration = Duration::from_secs(1000);

    fn caller(name: &str) -> Caller {
        Caller { name: name.into(), start: 0, project: None, audit: name.into() }
    }

    #[test]
    fn u16_a_timed_approval_covers_one_box_and_scope_for_its_term() {
        let (mut ledger, a, commits) = (Ledger::default(), caller("a"), vec!["commit".to_owned()]);
        ledger.note(&a, Some(&commits), &Ok(Answer::Once), START);
        assert_eq!(ledger.settled(&a, Some(&commits), START), None);
        ledger.note(&a, Some(&commits), &Ok(Answer::Timed), START);
        assert_eq!(ledger.settled(&a, Some(&commits), START + TERM / 2), Some(Ok(Allowed::Covered)));
        assert_eq!(ledger.settled(&a, Some(&commits), START + TERM), None);
        assert_eq!(ledger.settled(&a, Some(&vec!["tag".into()]), START), None);
        assert_eq!(ledger.settled(&a, None, START), None);
        assert_eq!(ledger.settled(&caller("b"), Some(&commits), START), None);
        assert!(!ledger.expire(START) && ledger.expire(START + TERM));
    }

    #[test]
    fn a_mute_ends_approvals_and_both_limits_pass() {
        let (mut ledger, a, commits) = (Ledger::default(), caller("a"), vec!["commit".to_owned()]);
        for _ in 0..MAX_FRUITLESS {
            assert_eq!(ledger.settled(&a, None, START), None);
            ledger.note(&a, None, &Err(Denied::Withdrawn), START);
        }
        assert_eq!(ledger.settled(&a, None, START), Some(Err(Denied::RateLimited)));
        assert_eq!(ledger.settled(&a, None, START + WINDOW), None);

        ledger.note(&a, Some(&commits), &Ok(Answer::Timed), START + WINDOW);
        ledger.note(&a, None, &Ok(Answer::Mute), START);
        assert_eq!(ledger.settled(&a, Some(&commits), START + WINDOW), Some(Err(Denied::StillMuted)));
        assert_eq!(ledger.settled(&a, Some(&commits), START + TERM), None);
    }

    #[test]
    fn boxes_take_turns_and_each_has_a_bounded_queue() {
        let (mut ledger, a, b) = (Ledger::default(), caller("a"), caller("b"));
        let flood: Vec<_> = (0..MAX_WAITING).map(|_| ledger.join(&a).unwrap()).collect();
        assert_eq!(ledger.join(&a), Err(Denied::RateLimited));
        let other = ledger.join(&b).unwrap();
        assert!(!ledger.take_turn(other) && ledger.take_turn(flood[0]) && !ledger.take_turn(other));
        ledger.leave(&a, flood[0]);
        assert!(!ledger.take_turn(flood[1]) && ledger.take_turn(other));
    }
}
