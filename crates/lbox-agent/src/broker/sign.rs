//! The way of a signature: record, ask, record, sign.

use std::cell::{Cell, LazyCell};
use std::os::fd::AsFd;
use std::path::Path;
use std::thread;

use lbox_audit::{Answer, Event, Request};
use lbox_base::Report;
use lbox_keys::{Key, KnownHosts, PassphraseRequest, SignRequest, Source};
use rustix::rand::{GetRandomFlags, getrandom};

use super::PAUSE;
use super::connection::Connection;
use super::inquiry::for_audit;
use crate::ask::{Allowed, Asker, Denied, Fact, Question, Turn, Wants, plain, quoted};
use crate::lock;
use crate::purpose::Purpose;

const UNSEEN_KEY: &str = "this key is not one that the box may use: see `lbox keys list` on the host";

impl Connection {
    /// The error is the reason for the user in the box.
    pub fn sign(&mut self, blob: &[u8], data: &[u8], flags: u32) -> Result<Vec<u8>, String> {
        let purpose = self.purpose_of(data);
        let found = self.keys().and_then(|(keys, upstream)| {
            let key = keys.into_iter().find(|key| key.blob == blob);
            Ok((key.ok_or_else(|| Report::new(UNSEEN_KEY))?, upstream))
        });
        let request = Request {
            id: new_id(),
            key_fingerprint: lbox_keys::fingerprint(blob),
            key_name: found.as_ref().map_or("unknown", |(key, _)| key.label()).into(),
            purpose: purpose.for_audit(),
            description: purpose.summary(),
        };
        let received = self.record(&Event::SignRequested { request: request.clone() });
        let (key, upstream) = received.and(found).map_err(|report| {
            thread::sleep(PAUSE);
            self.fail(&request, report, None, true)
        })?;

        let turn = Turn::new(&self.shared.desk, self.asker());
        self.get_approval(&turn, &request, &key, &purpose)?;
        if matches!(key.source, Source::Agent) {
            // It needs no passphrase, and may wait long for a touch.
            turn.release();
        }
        self.use_key(&turn, &key, data, flags, upstream.as_deref())
            .map_err(|report| self.fail(&request, report, turn.take_shown_on(), false))
    }

    fn purpose_of(&mut self, data: &[u8]) -> Purpose {
        let object = self.object.take();
        let known_hosts =
            LazyCell::new(|| KnownHosts::load(&self.shared.home, self.caller.project.as_deref()));
        Purpose::of(data, object.as_deref(), &self.binds, |host_key| {
            let hints = lock(&self.memory).hints.clone();
            known_hosts.names_of(host_key, &hints).into_iter().next()
        })
    }

    fn get_approval(
        &self,
        turn: &Turn<'_>,
        request: &Request,
        key: &Key,
        purpose: &Purpose,
    ) -> Result<(), String> {
        let scope =
            purpose.scope().map(|scope| [vec!["sign".into(), key.fingerprint.clone()], scope].concat());
        let question = Question {
            headline: format!("{} wants to {}", self.who(), purpose.action()),
            facts: [purpose.facts(), self.facts_about(key)].concat(),
            wants: Wants::Approval { timed: scope.as_ref().map(|_| purpose.scope_in_words()) },
        };
        let verdict = turn.approve(&question, scope.as_ref());
        self.conclude(request, verdict, turn.take_shown_on())
    }

    fn conclude(
        &self,
        request: &Request,
        verdict: Result<Allowed, Denied>,
        asked_through: Option<String>,
    ) -> Result<(), String> {
        let answer = for_audit(verdict);
        let is_flood = matches!(verdict, Err(Denied::StillMuted | Denied::RateLimited));
        self.note(request, &answer, verdict.is_ok(), is_flood);
        let recorded = self.record(&Event::SignAnswered { request: request.clone(), answer, asked_through });
        if is_flood {
            thread::sleep(PAUSE);
        }
        verdict.map_err(|denied| denied.to_string())?;
        recorded.map_err(|report| self.fail(request, report, None, false))
    }

    fn use_key(
        &self,
        turn: &Turn<'_>,
        key: &Key,
        data: &[u8],
        flags: u32,
        upstream: Option<&Path>,
    ) -> Result<Vec<u8>, Report> {
        let (denied, needs_turn) = (Cell::new(None), Cell::new(false));
        let ask_passphrase = |request: &PassphraseRequest| {
            // The keyring lets one thread ask at a time, so waiting here would block the one with the turn.
            if !turn.is_held() {
                needs_turn.set(true);
                return None;
            }
            let retry = (request.attempt > 1).then(|| Fact::warning("that passphrase was wrong"));
            let question = Question {
                headline: format!("{} needs the passphrase of this key", self.who()),
                facts: self.facts_about(key).into_iter().chain(retry).collect(),
                wants: Wants::Passphrase,
            };
            turn.passphrase(&question).map_err(|why| denied.set(Some(why))).ok()
        };
        let request = SignRequest { data, flags, binds: self.binds.messages(), upstream };
        let sign = || self.shared.keyring.sign(key, request, &ask_passphrase);
        let mut signed = sign();
        if needs_turn.get() {
            match turn.wait(None) {
                Ok(_) => signed = sign(),
                Err(why) => denied.set(Some(why)),
            }
        }
        signed.map_err(|report| match denied.get() {
            Some(denied) => Report::new(format!("the key stays locked: {denied}")),
            None => report,
        })
    }

    /// Records a failure as far as that can be done, and gives the reason.
    fn fail(
        &self,
        request: &Request,
        report: Report,
        asked_through: Option<String>,
        is_flood: bool,
    ) -> String {
        let reason = [report.message].into_iter().chain(report.hint).collect::<Vec<_>>().join(": ");
        let answer = Answer::Failed { reason: reason.clone() };
        self.note(request, &answer, false, is_flood);
        let _ = self.record(&Event::SignAnswered { request: request.clone(), answer, asked_through });
        reason
    }

    fn note(&self, request: &Request, answer: &Answer, is_good: bool, is_flood: bool) {
        if !is_flood || lock(&self.memory).may_note_flood() {
            let line = format!("{} {answer}: {}", self.who(), request.description);
            self.shared.desk.consoles.note(&line, is_good);
        }
    }

    fn asker(&self) -> Asker<'_> {
        Asker { caller: &self.caller, connection: self.stream.as_fd() }
    }

    fn who(&self) -> String {
        if self.caller == self.shared.host_caller() {
            return "A host program".into();
        }
        format!("Box {}", quoted(&self.caller.name))
    }

    fn facts_about(&self, key: &Key) -> Vec<Fact> {
        let kind = if key.is_certificate() { " (certificate)" } else { "" };
        let key = [Fact::new("Key", plain(key.label()) + kind), Fact::new("", &key.fingerprint)];
        key.into_iter().chain(self.caller.project_fact()).collect()
    }
}

/// It only pairs the lines of a record, so a failure to be random does no harm.
fn new_id() -> String {
    let mut bytes = [0; 4];
    let _ = getrandom(&mut bytes, GetRandomFlags::empty());
    format!("{:08x}", u32::from_ne_bytes(bytes))
}
