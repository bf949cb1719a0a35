//! Reading the user's files without being held up by one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use lbox_base::host_path::{real, resolve_outside};
use rustix::fs::{Mode, OFlags};
use zeroize::Zeroizing;

const MAX_BYTES: u64 = 32 << 20;

/// The text of a regular file, less any byte-order mark. A pipe or a device is refused, not waited for.
pub(crate) fn read_text(path: &Path) -> io::Result<Zeroizing<String>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    if metadata.len() > MAX_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    // Sized beforehand, so that growing leaves no copy of a private key behind.
    let mut bytes = Zeroizing::new(Vec::with_capacity(usize::try_from(metadata.len()).unwrap_or(0) + 1));
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(Zeroizing::new(String::from_utf8_lossy(text).into_owned()))
}

/// Whether a file is there and the project's box can neither write it nor choose what the path leads to.
pub(crate) fn is_beyond(project: Option<&Path>, path: &Path) -> bool {
    project.is_none_or(|project| matches!(resolve_outside(path, &real(project)), Ok(Some(_))))
}

/// What a folder holds, sorted.
pub(crate) fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}
