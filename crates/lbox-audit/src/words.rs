//! Events in words.

use std::fmt::{self, Display};

use lbox_base::text;

use crate::{Bytes, Event, FileChange, Request, RuleList, Verdict};

/// One line that is safe to print.
impl Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let about = |request: &Request, verdict: &dyn Display| {
            let Request { id, key_fingerprint, key_name, description, .. } = request;
            format!("request {id} {verdict}: {description}; key {key_name} ({key_fingerprint})")
        };
        out.write_str(&text::one_line(&match self {
            Self::SignRequested { request } => about(request, &"received"),
            Self::SignAnswered { request, answer, asked_through: None } => about(request, answer),
            Self::SignAnswered { request, answer, asked_through: Some(place) } => {
                format!("{}; asked through {place}", about(request, answer))
            }
            Self::UrlAnswered { url, answer, asked_through } => {
                format!("request {answer}: open {url}{}", part("; asked through", asked_through))
            }
            Self::Throttled => {
                "too many listings and refused messages: dropping them for up to a minute".to_owned()
            }
            Self::KeysListed { count: 1 } => "listed 1 key".to_owned(),
            Self::KeysListed { count } => format!("listed {count} keys"),
            Self::MessageRefused { reason } => format!("refused a message: {reason}"),
            Self::Grant { grant, verdict: Verdict::Approved } => format!("approved: {grant}"),
            Self::Grant { grant, verdict: Verdict::Declined } => format!("declined: {grant}"),
            Self::Grant { grant, verdict: Verdict::Revoked } => format!("revoked: {grant}"),
            Self::Rule { list, rule, removed } => {
                let list = if *list == RuleList::Allow { "allow" } else { "deny" };
                format!("{} the rule: {list} {rule}", if *removed { "removed" } else { "added" })
            }
            Self::Mode { mode } => format!("the network mode is {mode}"),
            Self::HostAnswered { host, port, answer, asked_through } => {
                format!("request {answer}: reach {host}:{port}{}", part("; asked through", asked_through))
            }
            Self::Started => "the box started".into(),
            Self::Stopped => "the box stopped".into(),
            Self::MaskLost { reason } => format!("the box must stop: {reason}"),
            Self::Command { origin, command, user, service } => {
                format!("{origin}{}{}: {command}", part(" as", user), part(" in", service))
            }
            Self::Connection { to, source, sent, received, milliseconds, open } => format!(
                "{to}{source}: sent {}, received {} in {:.1} s{}",
                Bytes(*sent),
                Bytes(*received),
                *milliseconds as f64 / 1e3,
                if *open { ", still open" } else { "" },
            ),
            Self::Refused { to, source, reason } => format!("refused {to}{source}: {reason}"),
            Self::SecretUsed { name, host, port } => format!("sent {name} to {host}:{port}"),
            Self::FileChanged { path, change, why, late } => {
                let change = match change {
                    FileChange::Added => "added",
                    FileChange::Written => "written",
                    FileChange::Removed => "removed",
                };
                let when = if *late { "since the box last started" } else { "while the box ran" };
                format!("{path:?} was {change} {when}: {why}")
            }
            Self::WatchLimited { reason } => format!("the watch on the workspace hit a limit: {reason}"),
            Self::Dropped { count } => format!("too many network events: {count} are missing here"),
        }))
    }
}

fn part(lead: &str, value: &Option<String>) -> String {
    value.as_ref().map(|value| format!("{lead} {value}")).unwrap_or_default()
}
