//! The arithmetic of id maps.

use std::fs;

use lbox_base::{Context, Report, Result};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::Account;
use crate::fs::Owner;

/// How many ids a box has.
pub const BOX_IDS: u32 = 65536;

/// The host user, in U0.
pub const HOST_USER: u32 = 0;

/// The id in U0 under which an image's id is stored.
pub const fn stored_id(image_id: u32) -> u32 {
    image_id + 1
}

/// One line of a map: first id inside, first id outside, count.
pub(super) type Extent = [u32; 3];

/// The user and group maps of one user namespace.
#[derive(Debug, Clone, PartialEq)]
pub struct IdMaps {
    pub(super) uids: Vec<Extent>,
    pub(super) gids: Vec<Extent>,
}

impl IdMaps {
    /// The maps of a U1 in which every id is the stored one, so that none is the host user.
    pub fn plain() -> Self {
        let all = vec![[0, stored_id(0), BOX_IDS]];
        Self { uids: all.clone(), gids: all }
    }

    /// Needs capabilities over the parent of that process's user namespace.
    pub(super) fn write(&self, pid: Pid) -> Result<()> {
        for (file, extents) in [("uid_map", &self.uids), ("gid_map", &self.gids)] {
            let own = fs::read_to_string(format!("/proc/self/{file}")).context("cannot read an id map")?;
            let starts = own.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok());
            let extents = starts.fold(extents.clone(), split_at);
            let lines =
                extents.iter().map(|[inside, outside, count]| format!("{inside} {outside} {count}\n"));
            fs::write(format!("/proc/{}/{file}", pid.as_raw_pid()), lines.collect::<String>())
                .with_context(|| format!("cannot write a namespace's {file}"))?;
        }
        Ok(())
    }
}

/// Starts a new line at an outside id. The kernel refuses a line that spans two of the parent's, and
/// U0 has one for each of the user's subordinate ranges.
fn split_at(extents: Vec<Extent>, id: u32) -> Vec<Extent> {
    let split = |[inside, outside, count]: Extent| {
        let below = id.saturating_sub(outside).min(count);
        [[inside, outside, below], [inside + below, outside + below, count - below]]
    };
    extents.into_iter().flat_map(split).filter(|[.., count]| *count > 0).collect()
}

/// The ids, in the image, of the user who is the host user.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RemoteIds {
    pub uid: u32,
    pub gid: u32,
}

impl RemoteIds {
    pub fn of(account: &Account) -> Result<Self> {
        let Account { uid, gid, .. } = *account;
        if uid >= BOX_IDS || gid >= BOX_IDS {
            let message = format!("the user is {uid}:{gid}, but a box's ids end at {}", BOX_IDS - 1);
            return Err(Report::new(message)
                .or_hint("choose a user with a lower id; the remote user's files are yours on the host, whatever its id"));
        }
        Ok(Self { uid, gid })
    }

    /// The maps of U1.
    pub fn box_maps(self) -> IdMaps {
        IdMaps { uids: around(self.uid, 0), gids: around(self.gid, 0) }
    }

    /// The maps of a mount on which the remote user's stored files belong to the host user.
    pub fn mount_maps(self) -> IdMaps {
        IdMaps { uids: around(self.uid, stored_id(0)), gids: around(self.gid, stored_id(0)) }
    }

    /// The owner, in U0, that this box sees as `uid:gid`.
    pub fn in_outer(self, uid: u32, gid: u32) -> Owner {
        let map = |id, remote| if id == remote { HOST_USER } else { stored_id(id) };
        (map(uid, self.uid), map(gid, self.gid))
    }

    /// Gives a file to the host user where it is stored as the remote user's.
    pub fn to_host_user(self, (uid, gid): Owner) -> Owner {
        let map = |id, remote| if id == stored_id(remote) { HOST_USER } else { id };
        (map(uid, self.uid), map(gid, self.gid))
    }

    /// The opposite of [`Self::to_host_user`].
    pub fn to_stored(self, (uid, gid): Owner) -> Owner {
        let map = |id, remote| if id == HOST_USER { stored_id(remote) } else { id };
        (map(uid, self.uid), map(gid, self.gid))
    }
}

/// Maps `shift + N` to the stored id of N, except for the remote id, which goes to the host user.
fn around(remote: u32, shift: u32) -> Vec<Extent> {
    let next = remote + 1;
    let extents = [
        [shift, stored_id(0), remote],
        [shift + remote, HOST_USER, 1],
        [shift + next, stored_id(next), BOX_IDS - next],
    ];
    extents.into_iter().filter(|[.., count]| *count > 0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_remote_id_is_the_host_user() {
        assert_eq!(around(1000, 0), [[0, 1, 1000], [1000, 0, 1], [1001, 1002, 64535]]);
        assert_eq!(around(0, 0), [[0, 0, 1], [1, 2, 65535]]);
        assert_eq!(around(65535, 0), [[0, 1, 65535], [65535, 0, 1]]);
        assert_eq!(around(1000, 1), [[1, 1, 1000], [1001, 0, 1], [1002, 1002, 64535]]);
    }
}
