//! What is recorded. Any text here may come from a box.

use serde::{Deserialize, Serialize};

use crate::{Answer, Destination, Request, Source};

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
    /// The user's answer to something that reaches past the box.
    Grant {
        grant: String,
        verdict: Verdict,
    },
    /// The user changed a rule.
    Rule {
        list: RuleList,
        rule: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        removed: bool,
    },
    /// The network mode differs from the one that the box had last.
    Mode {
        mode: String,
    },
    /// The end of a question whether the box may reach a host.
    HostAnswered {
        host: String,
        port: u16,
        answer: Answer,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        asked_through: Option<String>,
    },
    Started,
    Stopped,
    /// A hidden or read-only path is so no longer, which stops the box.
    MaskLost {
        reason: String,
    },
    /// Something that lbox ran. Variables are left out.
    Command {
        /// `exec`, `shell`, `ssh`, `docker`, or a key such as `postCreateCommand`.
        origin: String,
        /// Quoted as for a shell.
        command: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        user: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        service: Option<String>,
    },
    /// A connection has ended, or is still open after a while and will be recorded again.
    Connection {
        #[serde(flatten)]
        to: Destination,
        #[serde(flatten)]
        source: Source,
        sent: u64,
        received: u64,
        milliseconds: u64,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        open: bool,
    },
    Refused {
        #[serde(flatten)]
        to: Destination,
        #[serde(flatten)]
        source: Source,
        reason: String,
    },
    /// The gateway put a secret's value into a request.
    SecretUsed {
        name: String,
        host: String,
        port: u16,
    },
    /// A file that the host may run by itself has changed. Nothing tells whether the box or the host did it.
    FileChanged {
        /// Relative to the workspace.
        path: String,
        change: FileChange,
        why: String,
        /// The watch was cut short, so this may have happened after the box stopped.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        late: bool,
    },
    /// Some such changes may be missing, or be found late.
    WatchLimited {
        reason: String,
    },
    /// Connections, denials or uses of secrets that came too fast to be recorded one by one.
    Dropped {
        count: u64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Approved,
    Declined,
    Revoked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleList {
    Allow,
    Deny,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileChange {
    Added,
    Written,
    Removed,
}
