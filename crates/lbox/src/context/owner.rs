//! Started by root, lbox acts as the workspace's owner.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use lbox_base::{Context, Result};
use lbox_net::gateway::PROXY_VARIABLES;
use lbox_runtime::host::HostUser;

/// The rest of root's variables may hold root's secrets, or lead to root's files.
const PASSED_ON: &[&str] =
    &["PATH", "TERM", "COLORTERM", "NO_COLOR", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR", "LBOX_NO_IDMAP"];
const FIRST_SUBORDINATE: u32 = 100_000;
const PLACES: &[&str] = &["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"];

/// Starts this command again as the folder's owner. Returns only if there is no need, or on failure.
pub fn act_as_owner_of(folder: &Path) -> Result<()> {
    if !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    // A folder that a box's root made has a subordinate id for its owner, and the one above it counts.
    let owners = folder.ancestors().filter_map(|folder| Some(folder.metadata().ok()?.uid()));
    let mut accounts = owners.map(|uid| (uid, HostUser::with_uid(uid)));
    let user = match accounts.find(|(uid, account)| account.is_ok() || *uid < FIRST_SUBORDINATE) {
        None | Some((0, _)) => return Ok(()),
        Some((_, account)) => account
            .map_err(|report| report.during(format!("cannot act as the owner of {}", folder.display())))?,
    };

    let mut command = Command::new("/proc/self/exe");
    command.arg0("lbox").args(env::args_os().skip(1)).env_clear();
    let variable = |name: &&'static str| Some((*name, env::var_os(name)?));
    command.envs(PASSED_ON.iter().chain(&PROXY_VARIABLES).filter_map(variable));
    command.envs(PLACES.iter().filter_map(variable).filter(|(_, path)| belongs_to(path.as_ref(), user.uid)));
    command.env("HOME", &user.home).env("USER", &user.name).env("LOGNAME", &user.name);
    user.assume()?;
    Err(command.exec()).context("cannot start lbox again")
}

fn belongs_to(path: &Path, uid: u32) -> bool {
    path.ancestors().find_map(|path| path.metadata().ok()).is_some_and(|found| found.uid() == uid)
}
