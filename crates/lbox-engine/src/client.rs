//! Stand-ins for the clients that an image lacks. The first call has the host mount the real one.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use lbox_base::{Context, Report, Result};

/// A connection that sends a [`Client::code`] gets progress and errors as text, until the host is done.
const SUPPLIER: &str = "/.lbox/sockets/clients.sock";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Docker,
    Compose,
    Podman,
}

impl Client {
    pub const ALL: [Self; 3] = [Self::Docker, Self::Compose, Self::Podman];

    pub fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Compose => "docker-compose",
            Self::Podman => "podman",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|client| client.name() == name)
    }

    pub fn code(self) -> u8 {
        self as u8
    }

    /// The folder in which the host mounts it.
    pub fn mount(self) -> String {
        format!("/.lbox/tools/{}", self.name())
    }

    /// Returns only if the real client cannot be run.
    pub(crate) fn main(self, arguments: &[OsString]) -> Report {
        // Docker looks for its plug-ins under /usr, where the host image has no room for one.
        if let (Self::Docker, Some((first, rest))) = (self, arguments.split_first())
            && first == "compose"
        {
            return Self::Compose.main(rest);
        }
        match self.obtain() {
            Ok(real) => Report::new(Command::new(real).args(arguments).exec().to_string())
                .during(format!("cannot run {}", self.name())),
            Err(report) => report,
        }
    }

    fn obtain(self) -> Result<PathBuf> {
        let real = PathBuf::from(self.mount()).join(self.name());
        if real.exists() {
            return Ok(real);
        }
        let ask = || {
            let mut host = UnixStream::connect(SUPPLIER)?;
            host.write_all(&[self.code()])?;
            io::copy(&mut host, &mut io::stderr())
        };
        ask().context("cannot ask the host for a client").map_err(|report| {
            report.or_hint("this box's container engine may be switched off in the settings")
        })?;
        if real.exists() {
            Ok(real)
        } else {
            Err(Report::new(format!("{} is not available in this box", self.name())))
        }
    }
}
