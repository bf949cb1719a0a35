//! A grant as a project asks for it: by whom, and with what answer so far.

use std::fmt::{self, Display};

use lbox_base::text::one_line;
use serde::{Deserialize, Serialize};

use crate::Grant;

/// A grant that the project asks for now.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Request {
    pub grant: Grant,
    /// Safe to print.
    pub description: String,
    pub source: Source,
    /// The Compose service that it is for; the first, if several ask.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    pub state: State,
}

impl Request {
    /// Who asks, in words. Safe to print.
    pub fn asker(&self) -> String {
        match &self.service {
            Some(service) => format!("the service {} in {}", one_line(service), self.source),
            None => self.source.to_string(),
        }
    }

    /// `initializeCommand` is skipped when `exec` restarts a box, so it needs no answer then.
    pub fn is_initialize(&self) -> bool {
        matches!(self.grant, Grant::Initialize { .. })
    }

    /// Whether this needs an answer even when an image is built and no box is made.
    pub fn bears_on_build(&self) -> bool {
        let is_network = matches!(
            self.grant,
            Grant::NetworkRule { .. } | Grant::PublicHost { .. } | Grant::NetworkMode { .. }
        );
        let is_compose = matches!(self.grant, Grant::ComposeFile { .. } | Grant::ComposeVariable { .. });
        self.grant.is_for_build() || is_compose || is_network || self.is_initialize() || self.is_required()
    }

    /// Whether the box cannot start unless this is approved.
    pub fn is_required(&self) -> bool {
        matches!(self.grant, Grant::Folder { .. } | Grant::Nested { .. })
    }
}

/// Who asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// Nobody: it follows from where the project lies.
    Folder,
    File,
    EnvFile,
    Compose,
    /// The image's `devcontainer.metadata` label.
    Image,
    /// The user, who needs no approval.
    Settings,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Folder => "the project's location",
            Self::File => "devcontainer.json",
            Self::EnvFile => "an env file",
            Self::Compose => "a Compose file",
            Self::Image => "the image",
            Self::Settings => "config.toml",
        }
    }
}

impl Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Approved,
    Declined,
    Undecided,
}
