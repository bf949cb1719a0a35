//! `customizations.lbox`. The doc comments here become the descriptions in `lbox.schema.json`.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};

/// A team's settings for lbox, under `customizations.lbox` in devcontainer.json.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "customizations.lbox")]
pub struct Lbox {
    /// What the box can reach.
    pub network: Network,
    /// `false` keeps the confirming SSH agent out of the box.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssh_agent: Option<bool>,
    /// `false` leaves the box without its private Podman.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<bool>,
    /// Paths of the project that the box cannot read, in gitignore syntax.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
    /// Paths of the project that the box cannot change, in gitignore syntax.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read_only: Vec<String>,
    /// The servers of the user's desktop that the project asks for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub desktop: Vec<Desktop>,
    /// The devices that the project asks for: `gpu`, or a path as Docker's `--device` takes it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// How much of the internet the box can reach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<NetworkMode>,
    /// Destinations that the project asks for: a name, `*.name`, an address or a range, with an optional port.
    pub allow: Vec<String>,
    /// Destinations that stay closed, whatever allows them.
    pub deny: Vec<String>,
    /// Rule files to use, each `.devcontainer/profiles/NAME.toml`, by name.
    pub profiles: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NetworkMode {
    /// The public internet.
    Open,
    /// What is allowed; the user is asked about any other host.
    Ask,
    /// Only what is allowed.
    Allowlist,
    /// Nothing.
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Desktop {
    /// Windows and the clipboard.
    Wayland,
    /// Sound and cameras, for PipeWire's own clients.
    Pipewire,
    /// Sound for most programs, from PulseAudio or from PipeWire in its place.
    Pulseaudio,
}

impl Desktop {
    /// By the names that files and flags use.
    pub const ALL: [(&str, Self); 3] =
        [("wayland", Self::Wayland), ("pipewire", Self::Pipewire), ("pulseaudio", Self::Pulseaudio)];

    pub fn title(self) -> &'static str {
        match self {
            Self::Wayland => "Wayland compositor",
            Self::Pipewire => "PipeWire server",
            Self::Pulseaudio => "PulseAudio server",
        }
    }
}

impl Lbox {
    /// The JSON Schema of `customizations.lbox`.
    pub fn json_schema() -> serde_json::Value {
        SchemaSettings::draft07().into_generator().into_root_schema_for::<Self>().to_value()
    }
}
