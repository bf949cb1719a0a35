//! Stand-ins for the clients that an image lacks. The first call has the host mount the real one.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use lbox_base::{Context, Report, Result};

use crate::{escort, journal};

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

    /// Gives the exit status, unless the real client takes this process over.
    pub(crate) fn main(self, arguments: &[OsString]) -> Result<u8> {
        // Docker looks for its plug-ins under /usr, where the host image has no room for one.
        if let (Self::Docker, Some((first, rest))) = (self, arguments.split_first())
            && first == "compose"
        {
            return Self::Compose.main(rest);
        }
        let (real, step) = (self.obtain()?, || format!("cannot run {}", self.name()));
        let may_start =
            |word: &OsString| ["create", "run", "start", "up"].iter().any(|command| word == command);
        if self == Self::Podman || !arguments.iter().any(may_start) {
            return Err(Command::new(real).args(arguments).exec()).with_context(step);
        }
        // Docker's clients do not print why a container that they attach to cannot start.
        let started = Instant::now();
        let code = escort::run(&real, arguments).with_context(step)?;
        if let Some(failure) = (code != 0).then(|| journal::failure_since(started)).flatten() {
            crate::say(&failure);
        }
        Ok(code)
    }

    fn obtain(self) -> Result<PathBuf> {
        // The stand-ins are in /usr/bin, which only these two follow on the usual PATH.
        let own_folders =
            ["/sbin", "/bin"].map(PathBuf::from).into_iter().filter(|folder| !folder.is_symlink());
        if let Some(own) =
            own_folders.map(|folder| folder.join(self.name())).find(|own| is_another_program(own))
        {
            return Ok(own);
        }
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

fn is_another_program(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| !real.starts_with("/.lbox"))
}
