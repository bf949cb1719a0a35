//! How events are sorted: into kinds for the reader, and into classes on disk.

use std::path::{Path, PathBuf};

use crate::{Answer, Event};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Grant,
    Rule,
    Box,
    Command,
    Connection,
    Denial,
    Signature,
    Page,
    Secret,
    File,
    Dropped,
}

impl Kind {
    pub const ALL: [Self; 11] = {
        use Kind::*;
        [Grant, Rule, Box, Command, Connection, Denial, Signature, Page, Secret, File, Dropped]
    };

    /// Whether a [`Event::Dropped`] may stand for events of this kind.
    pub fn may_be_dropped(self) -> bool {
        matches!(self, Self::Connection | Self::Denial | Self::Secret | Self::Dropped)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Grant => "grant",
            Self::Rule => "rule",
            Self::Box => "box",
            Self::Command => "command",
            Self::Connection => "connection",
            Self::Denial => "denial",
            Self::Signature => "signature",
            Self::Page => "page",
            Self::Secret => "secret",
            Self::File => "file",
            Self::Dropped => "dropped",
        }
    }
}

/// Events of one class share a file, and can push out only each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Routine,
    Answered,
    /// Apart from answers, since a box can open prompts and withdraw them all night.
    Unanswered,
    /// Apart from approvals, since a box that holds a timed one can sign without end.
    Covered,
    Runs,
    Commands,
    Connections,
    Denials,
    Secrets,
    Files,
}

impl Class {
    pub(crate) const ALL: [Self; 10] = {
        use Class::*;
        [Routine, Answered, Unanswered, Covered, Runs, Commands, Connections, Denials, Secrets, Files]
    };

    pub(crate) fn file(self, record: &Path) -> PathBuf {
        record.with_added_extension(match self {
            Self::Answered => "",
            Self::Unanswered => "unanswered",
            Self::Covered => "covered",
            Self::Routine => "routine",
            Self::Runs => "runs",
            Self::Commands => "commands",
            Self::Connections => "connections",
            Self::Denials => "denials",
            Self::Secrets => "secrets",
            Self::Files => "files",
        })
    }

    pub(crate) fn size_limit(self) -> u64 {
        match self {
            Self::Answered | Self::Connections | Self::Files => 4 << 20,
            Self::Runs => 64 << 10,
            _ => 1 << 20,
        }
    }
}

impl Event {
    pub fn kind(&self) -> Kind {
        match self {
            Self::SignRequested { .. }
            | Self::SignAnswered { .. }
            | Self::KeysListed { .. }
            | Self::MessageRefused { .. }
            | Self::Throttled => Kind::Signature,
            Self::UrlAnswered { .. } => Kind::Page,
            Self::Grant { .. } => Kind::Grant,
            Self::Rule { .. } | Self::Mode { .. } | Self::HostAnswered { .. } => Kind::Rule,
            Self::Started | Self::Stopped | Self::MaskLost { .. } => Kind::Box,
            Self::Command { .. } => Kind::Command,
            Self::Connection { .. } => Kind::Connection,
            Self::Refused { .. } => Kind::Denial,
            Self::SecretUsed { .. } => Kind::Secret,
            Self::FileChanged { .. } | Self::WatchLimited { .. } => Kind::File,
            Self::Dropped { .. } => Kind::Dropped,
        }
    }

    /// The host that the box reached or asked for.
    pub fn host(&self) -> Option<&str> {
        match self {
            Self::Connection { to, .. } | Self::Refused { to, .. } => Some(&to.host),
            Self::HostAnswered { host, .. } | Self::SecretUsed { host, .. } => Some(host),
            Self::SignRequested { request } | Self::SignAnswered { request, .. } => match &request.purpose {
                crate::Purpose::Login { host, .. } => host.as_deref(),
                _ => None,
            },
            _ => None,
        }
    }

    pub(crate) fn class(&self) -> Class {
        match self {
            Self::SignAnswered { answer, asked_through, .. }
            | Self::UrlAnswered { answer, asked_through, .. }
            | Self::HostAnswered { answer, asked_through, .. } => match (answer, asked_through) {
                (Answer::Once | Answer::Timed { .. } | Answer::Denied, _)
                | (Answer::UntilStop | Answer::Always | Answer::Never, _)
                | (Answer::Muted, Some(_)) => Class::Answered,
                (Answer::Covered, _) => Class::Covered,
                (_, Some(_)) => Class::Unanswered,
                (_, None) => Class::Routine,
            },
            Self::Grant { .. } | Self::Rule { .. } | Self::Mode { .. } => Class::Answered,
            Self::Started | Self::Stopped | Self::MaskLost { .. } => Class::Runs,
            Self::Command { .. } => Class::Commands,
            Self::Connection { .. } | Self::Dropped { .. } => Class::Connections,
            Self::Refused { .. } => Class::Denials,
            Self::SecretUsed { .. } => Class::Secrets,
            Self::FileChanged { .. } | Self::WatchLimited { .. } => Class::Files,
            Self::SignRequested { .. }
            | Self::KeysListed { .. }
            | Self::MessageRefused { .. }
            | Self::Throttled => Class::Routine,
        }
    }
}
