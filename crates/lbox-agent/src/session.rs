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

const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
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
        let before = Remembered::read(places)?;
        let mut known = before.clone();
        // A forced askpass has no display to end with, so it lasts only while every command asks for it.
        known.desktops.retain(|earlier| {
            !earlier.forces_askpass()
                && !self.desktop.as_ref().is_some_and(|it| !it.forces_askpass() && it.shares_display(earlier))
        });
        put_first(&mut known.desktops, self.desktop.as_ref(), Desktop::is_alive);
        let agent = self.agent.as_ref().filter(|path| known.agents.first() != Some(path));
        put_first(&mut known.agents, agent.filter(|path| !places.is_own_socket(path)), |path| path.exists());
        if known == before {
            return Ok(());
        }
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

/// The Wayland sockets of the desktops that lbox was run from, the latest first.
pub fn compositors(places: &Places) -> Vec<PathBuf> {
    Remembered::read(places).unwrap_or_default().desktops.iter().filter_map(Desktop::compositor).collect()
}

/// Where the user's servers may have their sockets, the likeliest first.
pub fn runtime_folders(places: &Places) -> Vec<PathBuf> {
    let desktops = Remembered::read(places).unwrap_or_default().desktops;
    let remembered = desktops.iter().filter_map(|desktop| desktop.get("XDG_RUNTIME_DIR")).map(Path::new);
    let usual = PathBuf::from(format!("/run/user/{}", nix::unistd::geteuid()));
    remembered.filter(|it| it.is_absolute()).chain(places.runtime()).map(Into::into).chain([usual]).collect()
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
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
struct Remembered {
    /// The boot that the desktops belong to.
    #[serde(default)]
    boot: String,
    desktops: Vec<Desktop>,
    agents: Vec<PathBuf>,
}

impl Stored for Remembered {
    const VERSION: u32 = 1;
}

impl Remembered {
    fn read(places: &Places) -> Result<Self> {
        let known = Self::load(&places.session())?.unwrap_or_default();
        let boot = std::fs::read_to_string(BOOT_ID).unwrap_or_default().trim().to_owned();
        Ok(if known.boot == boot { known } else { Self { boot, desktops: Vec::new(), ..known } })
    }
}
