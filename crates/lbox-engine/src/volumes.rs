//! Volumes that are binds in disguise, as Compose's `driver_opts` makes them.

use std::path::{Path, PathBuf};

/// One line of `/proc/self/mountinfo`.
struct Entry<'a> {
    device: &'a str,
    /// The folder of that device which it shows.
    root: &'a Path,
    target: &'a Path,
}

/// Whether what is mounted on `volume` is a part of the engine's own files, not of `shared` ones.
pub(crate) fn shows_engines_own(mountinfo: &str, volume: &Path, shared: &[PathBuf]) -> bool {
    let entry = |line| match str::split(line, ' ').collect::<Vec<_>>()[..] {
        [_, _, device, root, target, ..] => {
            Some(Entry { device, root: Path::new(root), target: Path::new(target) })
        }
        _ => None,
    };
    let entries: Vec<_> = mountinfo.lines().filter_map(entry).collect();
    let Some(bind) = entries.iter().rfind(|entry| entry.target == volume) else { return false };
    let origins: Vec<_> = entries
        .iter()
        .filter(|other| {
            !other.target.starts_with(crate::STORE)
                && other.device == bind.device
                && bind.root.starts_with(other.root)
        })
        .collect();
    // A tmpfs or a network filesystem has no origin here.
    let is_shared = |origin: &&Entry| {
        shared.iter().any(|place| origin.target.starts_with(place.to_string_lossy().replace(' ', r"\040")))
    };
    !origins.is_empty() && !origins.iter().any(is_shared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bind_of_an_unshared_folder_is_the_engines_own() {
        let mountinfo = "1 0 8:1 /usr/bin /usr/bin ro\n2 0 8:1 /home/a\\040b /work/a\\040b rw\n\
            3 0 8:1 /home/a\\040b/data /var/lib/containers/good rw\n\
            4 0 8:1 /usr/bin/x /var/lib/containers/bad rw\n5 0 0:9 / /var/lib/containers/tmpfs rw\n";
        for (volume, is_own) in [("good", false), ("bad", true), ("tmpfs", false), ("plain", false)] {
            let path = Path::new(crate::STORE).join(volume);
            assert_eq!(shows_engines_own(mountinfo, &path, &["/work/a b".into()]), is_own, "{volume}");
        }
    }
}
