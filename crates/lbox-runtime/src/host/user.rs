//! Who lbox runs as.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use lbox_base::{Context, Report, Result};
use rustix::process::{Gid, Uid, getegid, geteuid};

use crate::ids::Accounts;

#[derive(Debug, Clone)]
pub struct HostUser {
    pub uid: u32,
    pub gid: u32,
    pub name: String,
    pub home: PathBuf,
    groups: Vec<u32>,
}

impl HostUser {
    /// The user of this process, whose `HOME` counts for more than the account's.
    pub fn current() -> Result<Self> {
        let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
        let home = env::var_os("HOME").map(PathBuf::from).filter(|home| home.is_absolute());
        match (Self::with_uid(uid), home) {
            (account, None) => account,
            (Ok(account), Some(home)) => Ok(Self { home, ..account }),
            (Err(_), Some(home)) => Ok(Self { uid, gid, name: uid.to_string(), home, groups: Vec::new() }),
        }
    }

    pub fn with_uid(uid: u32) -> Result<Self> {
        let find = |passwd: String| {
            let group = fs::read_to_string("/etc/group").unwrap_or_default();
            let account = Accounts::parse(&passwd, &group).resolve(&uid.to_string(), &[]).ok()?;
            let (gid, home, groups) = (account.gid, account.home.into(), account.groups);
            Some(Self { uid, gid, name: account.name?, home, groups })
        };
        // A static program cannot use NSS, so accounts from LDAP or systemd come through getent.
        let from_directory = || {
            let output = Command::new("getent").args(["passwd", &uid.to_string()]).output().ok()?;
            find(String::from_utf8(output.stdout).ok()?)
        };
        fs::read_to_string("/etc/passwd").ok().and_then(find).or_else(from_directory).ok_or_else(|| {
            Report::new(format!("uid {uid} has no account on this machine"))
                .or_hint(format!("make one with `sudo useradd --create-home --uid {uid} NAME`"))
        })
    }

    /// Gives up root for this user's identity, for good. The process must have one thread.
    pub fn assume(&self) -> Result<()> {
        let groups: Vec<_> = self.groups.iter().copied().map(Gid::from_raw).collect();
        let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
        crate::ids::become_user(uid, gid, &groups)
            .with_context(|| format!("cannot act as the user {}", self.name))
    }
}
