//! Small values in Docker's syntax.

use std::net::IpAddr;

use devcontainer_schema::{Mount, MountKind, parse_size};

use crate::Ulimit;
use crate::error::Error;

const CAPABILITIES: &str = "ALL AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE \
    CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN \
    MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID SETPCAP SETUID \
    SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE \
    SYS_TIME SYS_TTY_CONFIG WAKE_ALARM";
const ULIMITS: &str =
    "as core cpu data fsize locks memlock msgqueue nice nofile nproc rss rtprio rttime sigpending stack";

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

pub(crate) fn variable_name(name: &str) -> Result<String, Error> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return Err(Error::invalid("variable name", name, "a name that is not empty and has no `=`"));
    }
    Ok(name.into())
}

/// A name that is safe as one word of `/etc/hosts`.
pub(crate) fn host_name(name: &str) -> Result<String, Error> {
    if !(1..=253).contains(&name.len()) || !name.chars().all(is_name_char) {
        return Err(Error::invalid("host name", name, "only letters, digits, `-`, `_` and `.`"));
    }
    Ok(name.into())
}

pub(crate) fn boolean(text: &str) -> Result<bool, Error> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err(Error::invalid("switch", text, "`true` or `false`")),
    }
}

pub(crate) fn capability(text: &str) -> Result<String, Error> {
    let upper = text.trim().to_ascii_uppercase();
    let name = upper.strip_prefix("CAP_").unwrap_or(&upper);
    let known = CAPABILITIES.split(' ').find(|known| *known == name).map(Into::into);
    known.ok_or_else(|| Error::invalid("capability", text, "a name from capabilities(7), such as SYS_PTRACE"))
}

/// `NAME=SOFT[:HARD]`.
pub(crate) fn ulimit(text: &str) -> Result<Ulimit, Error> {
    let number =
        |text: &str| if matches!(text, "-1" | "unlimited") { Some(u64::MAX) } else { text.parse().ok() };
    let parse = || {
        let (name, limits) = text.split_once('=')?;
        let (soft, hard) = limits.split_once(':').unwrap_or((limits, limits));
        let limit = Ulimit { name: name.into(), soft: number(soft)?, hard: number(hard)? };
        (ULIMITS.split(' ').any(|known| known == name) && limit.soft <= limit.hard).then_some(limit)
    };
    parse().ok_or_else(|| {
        Error::invalid("ulimit", text, "a name, a soft and a hard limit, as in nofile=1024:4096")
    })
}

/// `NAME:ADDRESS` or `NAME=ADDRESS`. `host-gateway` gives `None`.
pub(crate) fn extra_host(text: &str) -> Result<(String, Option<IpAddr>), Error> {
    let invalid = || Error::invalid("host entry", text, "NAME:ADDRESS or NAME:host-gateway");
    let (name, address) = text.split_once(['=', ':']).ok_or_else(invalid)?;
    let address = match address.trim_matches(['[', ']']) {
        "host-gateway" => None,
        address => Some(address.parse().map_err(|_| invalid())?),
    };
    Ok((host_name(name)?, address))
}

/// The value of `-v`: `[SOURCE:]TARGET[:OPTIONS]`. Colons within `folder` separate nothing.
pub(crate) fn volume(text: &str, folder: &str) -> Result<Mount, Error> {
    let kept = if text.starts_with(folder) { folder.len() } else { 0 };
    let (first, rest) = match text[kept..].split_once(':') {
        Some((first, rest)) => (&text[..kept + first.len()], rest.split(':').collect()),
        None => (text, Vec::new()),
    };
    let (source, target, options) = match rest[..] {
        [] => (None, first, ""),
        [options @ ("ro" | "rw")] => (None, first, options),
        [target] => (Some(first), target, ""),
        [target, options] => (Some(first), target, options),
        _ => return Err(Error::invalid("volume", text, "SOURCE:TARGET or SOURCE:TARGET:OPTIONS")),
    };
    let is_path = source.is_some_and(|source| source.is_empty() || source.starts_with(['/', '.', '~']));
    let mut mount = Mount {
        kind: if is_path { MountKind::Bind } else { MountKind::Volume },
        source: source.filter(|source| !source.is_empty()).map(Into::into),
        target: target.into(),
        ..Mount::default()
    };
    for option in options.split(',') {
        match option {
            "ro" | "readonly" => mount.read_only = true,
            "nocopy" => mount.volume_nocopy = true,
            "" | "rw" | "z" | "Z" | "cached" | "delegated" | "consistent" => {}
            "shared" | "rshared" | "slave" | "rslave" | "private" | "rprivate" => {
                mount.bind_propagation = Some(option.into());
            }
            _ => mount.other.push(option.into()),
        }
    }
    Ok(mount)
}

/// The value of `--tmpfs`: `TARGET[:OPTIONS]`.
pub(crate) fn tmpfs(text: &str) -> Result<Mount, Error> {
    let (target, options) = text.split_once(':').unwrap_or((text, ""));
    let mut mount = Mount { kind: MountKind::Tmpfs, target: target.into(), ..Mount::default() };
    for option in options.split(',') {
        match option.split_once('=').unwrap_or((option, "")) {
            ("" | "rw" | "nosuid" | "nodev", _) => {}
            ("ro", _) => mount.read_only = true,
            ("size", size) if !size.ends_with('%') => mount.tmpfs_size = Some(parse_size(size)?),
            ("mode", mode) => {
                let parsed = u32::from_str_radix(mode, 8).ok().filter(|mode| *mode <= 0o7777);
                mount.tmpfs_mode =
                    Some(parsed.ok_or_else(|| Error::invalid("mode", mode, "it in octal, as 1777"))?);
            }
            _ => mount.other.push(option.into()),
        }
    }
    Ok(mount)
}

pub(crate) fn is_long_mount(text: &str) -> bool {
    text.contains('=') && !text.starts_with(['/', '.', '~'])
}

/// A personal mount, which may be written for `--mount` or for `-v`.
pub(crate) fn either_mount(text: &str) -> Result<Mount, Error> {
    if is_long_mount(text) { Ok(text.parse()?) } else { volume(text, "") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn volumes_in_every_short_form() {
        use MountKind::{Bind, Volume};
        for (text, expected) in [
            ("/data", (Volume, None, "/data", false)),
            ("/data:ro", (Volume, None, "/data", true)),
            ("cache:/data", (Volume, Some("cache"), "/data", false)),
            ("./here:/data:Z,ro", (Bind, Some("./here"), "/data", true)),
            ("/my:project/sub:/data", (Bind, Some("/my:project/sub"), "/data", false)),
            (":/data", (Bind, None, "/data", false)),
        ] {
            let mount = volume(text, "/my:project").unwrap();
            assert_eq!(
                (mount.kind, mount.source.as_deref(), mount.target.as_str(), mount.read_only),
                expected
            );
        }
    }

    #[test]
    fn malformed_values_are_refused() {
        assert!(volume("a:b:c:d", "").is_err());
        assert!(tmpfs("/tmp:mode=999").is_err());
        assert!(capability("SYS_TRACE").is_err() && capability("").is_err());
        assert!(ulimit("nofile=2:1").is_err() && ulimit("files=1").is_err());
        assert!(extra_host("a\nb:127.0.0.1").is_err() && extra_host("a:b").is_err());
    }
}
