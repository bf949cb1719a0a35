//! Users, id maps and the user namespaces that apply them.

mod accounts;
mod claim;
mod map;
mod namespace;
mod outer;
mod subordinate;

use std::io;

pub use accounts::{Account, Accounts};
pub use map::{BOX_IDS, HOST_USER, IdMaps, RemoteIds, stored_id};
pub use namespace::Namespaces;
pub use outer::{HOST_ROOT, Outer};
use rustix::process::{DumpableBehavior, Gid, Uid, set_dumpable_behavior};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

/// Changes every id of a process that has one thread.
pub fn become_user(uid: Uid, gid: Gid, groups: &[Gid]) -> io::Result<()> {
    set_thread_groups(groups)?;
    set_thread_res_gid(gid, gid, gid)?;
    set_thread_res_uid(uid, uid, uid)?;
    // The change hands this process's files in /proc to root, and id maps are written there.
    Ok(set_dumpable_behavior(DumpableBehavior::Dumpable)?)
}
