//! How the CLI finds and starts the broker.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use lbox_agent::{Places, Session};

use crate::context::Context;
use crate::output;

pub fn places(context: &Context) -> Places {
    Places::new(&context.dirs, env::var_os("XDG_RUNTIME_DIR").as_deref().map(Path::new))
}

pub fn broker_command() -> Command {
    let mut command = lbox_supervisor::internal("broker");
    // It outlives this login session, and follows the remembered one instead.
    command.env_remove("SSH_AUTH_SOCK");
    command
}

/// Tells the broker where the user is now. No command fails for lack of this.
pub fn remember_session(context: &Context) {
    let _ = Session::of_this_process().remember(&places(context));
}

/// The user's own agent, as the broker would find it.
pub fn upstream(context: &Context) -> Option<PathBuf> {
    lbox_agent::upstream_agent(&places(context)).inspect_err(output::advice).ok().flatten()
}
