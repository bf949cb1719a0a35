//! Hides from a box in review mode the matches that the host makes while it runs.
//!
//! The veil is a FUSE filesystem that serves two layers of the overlay, above and below the workspace. It
//! holds only folders and whiteouts, so the overlay asks it once about each name and then reads the host's
//! file directly.

mod judge;
mod requests;

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;

use fuser::{Config, Session, SessionACL};
use lbox_base::{Context, Result};
use lbox_plan::FileId;
use serde::{Deserialize, Serialize};

use self::judge::Judge;
use self::requests::Layers;
use crate::fuse::{self, Server};

const ABOVE: &str = "above";
const BELOW: &str = "below";

/// What to hide.
#[derive(Debug, Serialize, Deserialize)]
pub struct Veil {
    /// The lists of patterns.
    pub hidden: Vec<String>,
    /// What they are relative to, in the workspace.
    pub project: PathBuf,
    /// Hidden under any name.
    pub files: Vec<FileId>,
}

impl Veil {
    /// Gives the layers for below and above the `workspace`. `role` must run [`Self::run`].
    pub fn mount(
        &self,
        role: Command,
        target: &Path,
        device: OwnedFd,
        workspace: impl AsFd,
    ) -> Result<[PathBuf; 2]> {
        // The overlay checks permissions.
        let server = Server { role, kind: "fuse.lbox-veil", options: "allow_other", device };
        server
            .mount(target, self, &[workspace.as_fd()])
            .context("cannot mount the veil over hidden paths")?;
        Ok([BELOW, ABOVE].map(|name| target.join(name)))
    }

    /// The veil's `main`.
    pub fn run() -> Result<()> {
        let _ = rustix::thread::set_name(c"lbox-veil");
        let (veil, [device, workspace]) = fuse::receive().context("the veil got no workspace")?;
        let layers = Layers::new(Judge::new(veil, workspace)?).context("cannot look at the workspace")?;
        Session::from_fd(layers, device, SessionACL::All, Config::default())
            .and_then(Session::run)
            .context("the veil over hidden paths failed")
    }
}
