//! Requests for signatures, and answers to prompts. Any text here may come from a box.

use std::fmt::{self, Display};

use lbox_base::text;
use serde::{Deserialize, Serialize};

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
    UntilStop,
    /// Allowed, and saved as a rule.
    Always,
    /// Denied, and saved as a rule.
    Never,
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

impl Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once => out.write_str("allowed once"),
            Self::Timed { minutes } => write!(out, "allowed for {minutes} min"),
            Self::Covered => out.write_str("allowed by an earlier approval"),
            Self::UntilStop => out.write_str("allowed until the box stops"),
            Self::Always => out.write_str("allowed from now on"),
            Self::Never => out.write_str("denied from now on"),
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
