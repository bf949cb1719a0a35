//! Paths inside the box.

use crate::error::Error;

/// The kernel's and lbox's own places, which no mount may cover or enter.
const RESERVED: [&str; 3] = ["proc", "sys", ".lbox"];

/// The parts of a path without `.` and `..`, or `None` if it climbs above its start.
fn parts(path: &str) -> Option<Vec<&str>> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ if part.contains('\0') => return None,
            _ => parts.push(part),
        }
    }
    Some(parts)
}

/// A folder to work in, absolute and normalised.
pub(crate) fn folder(path: &str, base: &str) -> Result<String, Error> {
    let joined = if path.starts_with('/') { path.into() } else { format!("{base}/{path}") };
    let parts = parts(&joined).ok_or_else(|| Error::invalid("folder", path, "an absolute path"))?;
    Ok(format!("/{}", parts.join("/")))
}

/// A normalised mount target: absolute, or `~/…`.
pub(crate) fn target(path: &str) -> Result<String, Error> {
    let invalid = |expected| Error::invalid("mount target", path, expected);
    if path.starts_with("~/") {
        return Ok(format!("~/{}", under_home(path)?));
    }
    let parts = path.strip_prefix('/').and_then(parts).ok_or_else(|| invalid("an absolute path"))?;
    if parts.first().is_none_or(|first| RESERVED.contains(first)) {
        return Err(invalid("a path other than /, and outside /proc, /sys and /.lbox"));
    }
    Ok(format!("/{}", parts.join("/")))
}

/// Whether this is a kernel filesystem that every box has its own of. Projects often ask for the host's.
pub(crate) fn is_kernels(path: &str) -> bool {
    let parts = path.strip_prefix('/').and_then(parts);
    matches!(parts.as_deref(), Some(["dev"] | ["dev", "pts", ..] | ["proc" | "sys", ..]))
}

/// A path below the remote user's home, made relative to it.
pub(crate) fn under_home(path: &str) -> Result<String, Error> {
    parts(path.strip_prefix("~/").unwrap_or(path))
        .filter(|parts| !parts.is_empty() && !path.starts_with('/') && path != "~")
        .map(|parts| parts.join("/"))
        .ok_or_else(|| Error::invalid("home path", path, "a path below the home, such as ~/.cache"))
}

/// How deep a target lies, taking `~` for `/home/NAME`.
pub(crate) fn depth(target: &str) -> usize {
    target.matches('/').count() + if target.starts_with('~') { 2 } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_normalised() {
        for (given, normal) in
            [("//a/./b/", "/a/b"), ("/proc/../a", "/a"), ("/process", "/process"), ("~/a/../.b", "~/.b")]
        {
            assert_eq!(target(given).unwrap(), normal);
        }
    }

    #[test]
    fn reserved_and_relative_targets_are_refused() {
        for given in
            ["", "/", "/a/..", "/..", "a", "/proc", "//sys/fs", "/a/../.lbox/x", "~", "~/", "~/../x", "/a\0"]
        {
            assert!(target(given).is_err(), "{given:?}");
        }
    }
}
