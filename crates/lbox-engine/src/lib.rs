//! What runs inside a box for its private Podman.
//!
//! ```text
//! dev container:  docker, podman, docker-compose   [client]   ask the host for the real client, once
//!                      | /var/run/docker.sock
//! engine:         keeper -> podman system service  [keeper]   health checks, and stopping when idle
//!                      |                           [journal]  the real errors, for the log and the clients
//!                      |                           [relay]    mends the exit statuses of an old Podman
//!                      -> conmon -> crun           [runtime]  refuses binds that would mislead
//! ```
//!
//! All of it is inside the boundary. None of it protects the host.

pub mod client;
pub mod config;
mod escort;
mod health;
mod journal;
pub mod keeper;
mod relay;
pub mod runtime;
mod volumes;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use lbox_base::{Report, text};

/// Where the engine has its images, containers, volumes and networks.
pub const STORE: &str = "/var/lib/containers";
/// Where programs expect the engine's socket.
pub const SOCKET: &str = "/var/run/docker.sock";

/// Plays the program that `argv[0]` names, if it is one of this crate's.
pub fn play(program: &OsStr, arguments: &[OsString]) -> Option<ExitCode> {
    let outcome = match Path::new(program).file_name()?.to_str()? {
        _ if program == runtime::SHIM => Err(runtime::main(arguments)),
        escort::TETHER => Err(escort::tether(arguments)),
        name => client::Client::named(name)?.main(arguments),
    };
    Some(outcome.inspect_err(|report| say(&in_one_line(report))).unwrap_or(125).into())
}

fn in_one_line(report: &Report) -> String {
    let hint = report.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    format!("{report}{hint}")
}

fn say(message: &str) {
    let _ = writeln!(io::stderr(), "lbox: {}", text::lines(message));
}
