//! The user's display and agent, which change while the broker and the boxes live on.
//!
//! Each lbox command leaves what it sees in a file, and the broker takes the latest that still works.

use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use lbox_base::Result;
use lbox_base::stored::Stored;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr, sockopt};
use serde::{Deserialize, Serialize};

use crate::Places;
use crate::desktop::Desktop;

const MAX_REMEMBERED: usize = 8;
/// Under `XDG_RUNTIME_DIR`: OpenSSH's units on several distributions, GNOME's two agents, and GnuPG's.
const USUAL_AGENTS: [&str; 5] =
    ["ssh-agent.socket", "openssh_agent", "gcr/ssh", "keyring/ssh", "gnupg/S.gpg-agent.ssh"];

/// What one process knows of the user's login session.
#[derive(Debug, Clone)]
pub struct Session {
    desktop: Option<Desktop>,
    agent: Option<PathBuf>,
}

impl Session {
    pub fn of_this_process() -> Self {
        Self::from_variables(|name| std::env::var_os(name))
    }

    pub fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let variable = |name: &str| variable(name)?.into_string().ok().filter(|value| !value.is_empty());
        let agent = variable("SSH_AUTH_SOCK").map(PathBuf::from).filter(|path| path.is_absolute());
        Self { desktop: Desktop::from_variables(variable), agent }
    }

    /// Puts this session before the earlier ones. Writes only if that is a change.
    pub fn remember(&self, places: &Places) -> Result<()> {
        if self.desktop.is_none() && self.agent.is_none() {
            return Ok(());
        }
        let mut known = Remembered::read(places)?;
        let desktop = self.desktop.as_ref().filter(|it| known.desktops.first() != Some(it));
        let agent = self.agent.as_ref().filter(|it| known.agents.first() != Some(it));
        let agent = agent.filter(|path| !places.is_own_socket(path));
        if desktop.is_none() && agent.is_none() {
            return Ok(());
        }
        put_first(&mut known.desktops, desktop, Desktop::is_alive);
        put_first(&mut known.agents, agent, |path| path.exists());
        places.create()?;
        known.save(&places.session())
    }
}

fn put_first<T: Clone + PartialEq>(list: &mut Vec<T>, item: Option<&T>, is_alive: impl Fn(&T) -> bool) {
    let Some(item) = item else { return };
    list.retain(|earlier| earlier != item);
    if list.len() >= MAX_REMEMBERED {
        list.remove(list.iter().rposition(|earlier| !is_alive(earlier)).unwrap_or(list.len() - 1));
    }
    list.insert(0, item.clone());
}

/// The agent that has the user's keys now, if any.
pub fn upstream_agent(places: &Places) -> Result<Option<PathBuf>> {
    let usual = places.runtime().into_iter().flat_map(|runtime| USUAL_AGENTS.map(|name| runtime.join(name)));
    let mut candidates = Remembered::read(places)?.agents.into_iter().chain(usual);
    Ok(candidates.find(|path| !places.is_own_socket(path) && is_users_agent(path).unwrap_or(false)))
}

/// The latest desktop that is still there.
pub(crate) fn desktop(places: &Places) -> Option<Desktop> {
    Remembered::read(places).ok()?.desktops.into_iter().find(Desktop::is_alive)
}

/// After a reboot anyone can listen at a remembered path under `/tmp`, so see who does.
fn is_users_agent(path: &Path) -> nix::Result<bool> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let probe = socket::socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
    socket::connect(probe.as_raw_fd(), &UnixAddr::new(path)?)?;
    let listener = socket::getsockopt(&probe, sockopt::PeerCredentials)?;
    let me = nix::unistd::geteuid();
    let is_trusted = me.is_root() || [0, me.as_raw()].contains(&listener.uid());
    Ok(is_trusted && listener.pid() != nix::unistd::getpid().as_raw())
}

/// Latest first.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Remembered {
    desktops: Vec<Desktop>,
    agents: Vec<PathBuf>,
}

impl Stored for Remembered {
    const VERSION: u32 = 1;
}

impl Remembered {
    fn read(places: &Places) -> Result<Self> {
        Self::load(&places.session()).map(Option::unwrap_or_default)
    }
}
