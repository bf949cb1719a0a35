//! A root filesystem that tools are taken from: the host's, or a mounted image.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// The kernel's own limit.
const MAX_SYMLINKS: usize = 40;
const MAX_TEXT: u64 = 256 * 1024;
const MAX_ENTRIES: usize = 200_000;

/// Every path given to or returned by a `Root` is as seen from inside it, and no symlink leads out.
///
/// Paths are checked and then used, which is sound because no box can write an image or a tool.
#[derive(Debug, Clone)]
pub(crate) struct Root(PathBuf);

impl Root {
    pub fn host() -> Self {
        Self("/".into())
    }

    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// The path by which this process reaches `resolved`, which must hold no symlink.
    pub fn outside(&self, resolved: &Path) -> PathBuf {
        self.0.join(resolved.strip_prefix("/").unwrap_or(resolved))
    }

    /// Removes symlinks and dots from the path of something that exists.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let mut resolved = PathBuf::from("/");
        let mut links_left = MAX_SYMLINKS;
        self.descend(&mut resolved, path, &mut links_left)?;
        Ok(resolved)
    }

    fn descend(&self, at: &mut PathBuf, path: &Path, links_left: &mut usize) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::RootDir => *at = "/".into(),
                Component::ParentDir => _ = at.pop(),
                Component::CurDir | Component::Prefix(_) => {}
                Component::Normal(name) => {
                    let next = self.outside(at).join(name);
                    if fs::symlink_metadata(&next)?.is_symlink() {
                        *links_left =
                            links_left.checked_sub(1).ok_or_else(|| io::Error::other("too many symlinks"))?;
                        self.descend(at, &fs::read_link(next)?, links_left)?;
                    } else {
                        at.push(name);
                    }
                }
            }
        }
        Ok(())
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.resolve(path).is_ok_and(|resolved| self.outside(&resolved).is_file())
    }

    /// Whether this is an ELF file, and not a script.
    pub fn is_binary(&self, path: &Path) -> bool {
        let mut magic = [0; 4];
        self.open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == elf::abi::ELFMAGIC
    }

    /// Opens a regular file. Opening a FIFO or a device could block, or worse.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let path = self.outside(&self.resolve(path)?);
        if path.is_file() { File::open(path) } else { Err(io::Error::other("not a regular file")) }
    }

    /// The start of a file, which is all of a script or a configuration file.
    pub fn text(&self, path: &Path) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.open(path)?.take(MAX_TEXT).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A line that changes whenever the file does. An archive can choose any mtime, but not a ctime.
    pub fn identity(&self, path: &Path) -> String {
        let metadata = self.resolve(path).and_then(|resolved| fs::metadata(self.outside(&resolved)));
        let version = metadata.ok().map(|file| (file.size(), file.mtime(), file.ctime(), file.ctime_nsec()));
        format!("{path:?} {version:?}\n")
    }

    /// What a folder holds, sorted; nothing if it cannot be read.
    pub fn list(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = self.resolve(folder).and_then(|resolved| fs::read_dir(self.outside(&resolved)));
        let entries = entries.into_iter().flatten().flatten().take(MAX_ENTRIES);
        let mut paths: Vec<_> = entries.map(|entry| folder.join(entry.file_name())).collect();
        paths.sort();
        paths
    }

    /// The files with an extension anywhere below a folder, sorted. Symlinks are not followed.
    pub fn find(&self, folder: &Path, extension: &str) -> Vec<PathBuf> {
        let mut folders: Vec<_> = self.resolve(folder).into_iter().collect();
        let mut found = Vec::new();
        let mut entries_left = MAX_ENTRIES;
        while let Some(folder) = folders.pop() {
            for entry in
                fs::read_dir(self.outside(&folder)).into_iter().flatten().flatten().take(entries_left)
            {
                entries_left -= 1;
                let path = folder.join(entry.file_name());
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(path),
                    Ok(kind) if kind.is_file() && path.extension() == Some(extension.as_ref()) => {
                        found.push(path);
                    }
                    _ => {}
                }
            }
        }
        found.sort();
        found
    }
}

/// The folders of the host's `PATH`. A relative one would find whatever the current project has put there.
pub(crate) fn search_path(path_var: Option<&OsStr>) -> Vec<PathBuf> {
    path_var.into_iter().flat_map(std::env::split_paths).filter(|path| path.is_absolute()).collect()
}
