//! A second line around the gateway: what Landlock can take from it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::iter::successors;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
    path_beneath_rules,
};
use lbox_base::{Context, Report, Result};
use lbox_net::gateway::HostSettings;

/// Of these rights, an older kernel takes away those that it knows.
const RIGHTS: ABI = ABI::V9;
/// Where network managers keep the file that they may link `/etc/resolv.conf` to later.
const RESOLVER_FOLDERS: [&str; 5] =
    ["/run/systemd/resolve", "/run/NetworkManager", "/run/resolvconf", "/run/connman", "/run/netconfig"];
/// In a static binary, the `getrandom` crate reads these instead of making the system call.
const RANDOM: [&str; 2] = ["/dev/random", "/dev/urandom"];
const MAX_LINKS: usize = 8;

/// Confines this thread, and those that it starts, as a gateway. False if the kernel has no Landlock.
pub fn confine_gateway() -> Result<bool> {
    let HostSettings { resolv_conf, hosts, .. } = HostSettings::system();
    let mut readable = [resolv_conf, hosts].map(|file| places_of(&file)).concat();
    readable.extend(RESOLVER_FOLDERS.iter().chain(&RANDOM).map(PathBuf::from));
    confine(&readable)
}

/// A rule holds for an inode, so a file that gets replaced needs one for its folder.
fn places_of(file: &Path) -> Vec<PathBuf> {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let place = |file: PathBuf| {
        let folder = file.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
        folder.filter(|folder| folder.parent().is_some()).unwrap_or(file)
    };
    successors(Some(file.to_owned()), next).take(MAX_LINKS).map(place).collect()
}

fn confine(readable: &[PathBuf]) -> Result<bool> {
    let restrict = || -> Result<_, RulesetError> {
        Ruleset::default()
            .handle_access(AccessFs::from_all(RIGHTS))?
            .scope(Scope::from_all(RIGHTS))?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
            .restrict_self()
    };
    if restrict().context("cannot confine the gateway with Landlock")?.ruleset == RulesetStatus::NotEnforced {
        return Ok(false);
    }
    match File::open("/") {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(true),
        _ => Err(Report::new("the kernel accepted the gateway's Landlock rules, but does not enforce them")
            .or_hint("upgrade the kernel")),
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::thread;

    use super::*;

    #[test]
    fn a_confined_thread_only_reads_and_only_where_it_may() {
        let (open, closed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let [allowed, other] = [&open, &closed].map(|folder| folder.path().join("file"));
        fs::write(&allowed, "").and_then(|()| fs::write(&other, "")).unwrap();
        let attempts = || {
            let ran = Command::new("/usr/bin/true").status().is_ok();
            [fs::read(&allowed).is_ok(), fs::read(&other).is_ok(), fs::write(&allowed, "").is_ok(), ran]
        };
        let confined = || {
            assert_eq!(confine(&[open.path().into(), "/usr".into()]), Ok(true));
            attempts()
        };
        assert_eq!(thread::scope(|scope| scope.spawn(confined).join().unwrap()), [true, false, false, false]);
        assert_eq!(attempts(), [true; 4]);
    }
}
