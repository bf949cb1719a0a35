//! What is recorded. Any text here may come from a box.

use std::fmt::{self, Display};

use lbox_base::text;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    SignRequested {
        request: Request,
    },
    /// Repeats the request, whose own line may be rotated away sooner.
    SignAnswered {
        request: Request,
        answer: Answer,
        /// `console`, or the path of the dialog's program. `None` if no prompt was shown.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        asked_through: Option<String>,
    },
    /// A request to open a page in the host's browser.
    UrlAnswered {
        /// Without its query and fragment, which often hold secrets.
        url: String,
        answer: Answer,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        asked_through: Option<String>,
    },
    KeysListed {
        count: usize,
    },
    /// A malformed, oversized or forbidden message.
    MessageRefused {
        reason: String,
    },
    /// Further listings and refused messages go unrecorded, for a minute at most.
    Throttled,
}

/// A request for a signature.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub key_fingerprint: String,
    pub key_name: String,
    pub purpose: Purpose,
    /// The purpose in the words of the prompt.
    pub description: String,
}

/// What a signature is for. A field that could not be verified is `None`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Purpose {
    Commit {
        subject: String,
        author: String,
    },
    Tag {
        name: String,
        subject: String,
        author: String,
    },
    /// The certificate of `git push --signed`. `refs` has only the first of very many.
    Push {
        remote: String,
        refs: Vec<String>,
        ref_count: usize,
    },
    /// An `ssh-keygen -Y sign` signature over content that is not known.
    Signature {
        namespace: String,
    },
    Login {
        user: String,
        host: Option<String>,
        host_key_fingerprint: Option<String>,
        forwarded: bool,
    },
    Unrecognised {
        bytes: usize,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Answer {
    Once,
    Timed {
        minutes: u32,
    },
    /// By an earlier timed approval.
    Covered,
    Denied,
    TimedOut,
    NobodyToAsk,
    Muted,
    RateLimited,
    /// The program that asked went away.
    Withdrawn,
    Failed {
        reason: String,
    },
}

/// Events of one class share a file, and can push out only each other.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Class {
    Answered,
    /// Apart from answers, since a box can open prompts and withdraw them all night.
    Unanswered,
    /// Apart from approvals, since a box that holds a timed one can sign without end.
    Covered,
    Routine,
}

impl Event {
    pub(crate) fn class(&self) -> Class {
        let (Self::SignAnswered { answer, asked_through, .. }
        | Self::UrlAnswered { answer, asked_through, .. }) = self
        else {
            return Class::Routine;
        };
        match (answer, asked_through) {
            (Answer::Once | Answer::Timed { .. } | Answer::Denied, _) | (Answer::Muted, Some(_)) => {
                Class::Answered
            }
            (Answer::Covered, _) => Class::Covered,
            (_, Some(_)) => Class::Unanswered,
            (_, None) => Class::Routine,
        }
    }
}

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
                let place = asked_through.as_ref().map(|place| format!("; asked through {place}"));
                format!("request {answer}: open {url}{}", place.unwrap_or_default())
            }
            Self::Throttled => {
                "too many listings and refused messages: dropping them for up to a minute".to_owned()
            }
            Self::KeysListed { count: 1 } => "listed 1 key".to_owned(),
            Self::KeysListed { count } => format!("listed {count} keys"),
            Self::MessageRefused { reason } => format!("refused a message: {reason}"),
        }))
    }
}

impl Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once => out.write_str("allowed once"),
            Self::Timed { minutes } => write!(out, "allowed for {minutes} min"),
            Self::Covered => out.write_str("allowed by an earlier approval"),
            Self::Denied => out.write_str("denied"),
            Self::TimedOut => out.write_str("denied (no answer in time)"),
            Self::NobodyToAsk => out.write_str("denied (nobody to ask)"),
            Self::Muted => out.write_str("denied (muted)"),
            Self::RateLimited => out.write_str("denied (too many requests)"),
            Self::Withdrawn => out.write_str("withdrawn"),
            Self::Failed { reason } => write!(out, "failed ({})", text::one_line(reason)),
        }
    }
}
