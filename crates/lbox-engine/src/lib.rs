//! What runs inside a box for its private Podman.
//!
//! ```text
//! dev container:  docker, podman, docker-compose   [client]   ask the host for the real client, once
//!                      | /var/run/docker.sock
//! engine:         keeper -> podman system service  [keeper]   health checks, and stopping when idle
//!                      -> conmon -> crun           [runtime]  refuses binds that would mislead
//! ```
//!
//! All of it is inside the boundary. None of it protects the host.

pub mod client;
pub mod config;
mod health;
pub mod keeper;
pub mod runtime;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use lbox_base::text;

/// Where the engine has its images, containers, volumes and networks.
pub const STORE: &str = "/var/lib/containers";
/// Where programs expect the engine's socket.
pub const SOCKET: &str = "/var/run/docker.sock";

/// Plays the program that `argv[0]` names, if it is one of this crate's.
pub fn play(program: &OsStr, arguments: &[OsString]) -> Option<ExitCode> {
    let report = match Path::new(program).file_name()?.to_str()? {
        _ if program == runtime::SHIM => runtime::main(arguments),
        name => client::Client::named(name)?.main(arguments),
    };
    let hint = report.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    let _ = writeln!(io::stderr(), "lbox: {}", text::lines(&format!("{report}{hint}")));
    Some(ExitCode::from(125))
}
