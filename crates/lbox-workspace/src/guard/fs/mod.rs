//! A FUSE filesystem that shows one git folder made of two: the host's and the box's own.

mod cache;
mod handles;
mod nodes;
mod requests;
mod stores;
mod view;

use std::os::fd::OwnedFd;
use std::sync::Mutex;

use fuser::{Config, Session, SessionACL};
use lbox_base::{Context, Result};
use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, umask};

use self::handles::Handles;
use self::nodes::Nodes;
use self::requests::Filter;
use self::stores::Stores;
use self::view::View;

const MAX_DESCRIPTORS: u64 = 16_384;
/// Kept from the box, so that it can still look, rename and remove when it can open no more.
const OWN_DESCRIPTORS: u64 = 32;

/// Answers the kernel on `device`, which must be mounted, until the mount has gone.
pub fn serve(device: OwnedFd, real: OwnedFd, private: OwnedFd) -> Result<()> {
    // The kernel has already applied the caller's.
    umask(Mode::empty());
    let view = View {
        stores: Stores { real, private },
        nodes: Nodes::new(),
        handles: Handles::new(handle_limit()?),
    };
    Session::from_fd(Filter(Mutex::new(view)), device, SessionACL::All, Config::default())
        .and_then(Session::run)
        .context("the git guard failed")
}

fn handle_limit() -> Result<usize> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let limit = maximum.map_or(MAX_DESCRIPTORS, |maximum| maximum.min(MAX_DESCRIPTORS));
    setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum })
        .context("cannot set the git guard's limits")?;
    Ok(limit.saturating_sub(OWN_DESCRIPTORS).try_into().unwrap_or(usize::MAX))
}
