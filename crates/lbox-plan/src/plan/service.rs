//! What the host offers a box through a socket.

use serde::{Deserialize, Serialize};

/// The read-only folder of a box that has the socket of each [`Service`].
pub const SOCKETS_DIR: &str = "/.lbox/sockets";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Service {
    /// The confirming SSH agent.
    Agent,
    /// The private Podman.
    Engine,
    /// Mounts the clients for it that the image lacks.
    Clients,
    /// Opens pages in the host's browser. Every box has it, so no Plan lists it.
    Browser,
    /// Tells what the box may reach. Every box has this too.
    Status,
    /// Leads to a server of the user's desktop.
    Desktop(crate::Desktop),
}

impl Service {
    pub fn socket_name(self) -> &'static str {
        match self {
            Self::Agent => "agent.sock",
            Self::Engine => "docker.sock",
            Self::Clients => "clients.sock",
            Self::Browser => "browser.sock",
            Self::Status => "status.sock",
            Self::Desktop(crate::Desktop::Wayland) => "wayland-0",
            Self::Desktop(crate::Desktop::Pipewire) => "pipewire-0",
            Self::Desktop(crate::Desktop::Pulseaudio) => "pulseaudio.sock",
        }
    }

    /// Its path in the box.
    pub fn socket(self) -> String {
        format!("{SOCKETS_DIR}/{}", self.socket_name())
    }
}
