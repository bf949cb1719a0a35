//! Finds the libraries that a program loads, the way its root filesystem's loader would.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::object::Object;
use crate::root::Root;

/// Parts of glibc that are opened at run time, and that only work with the `libc.so.6` of their own build.
const GLIBC_PARTS: [&str; 9] = [
    "libanl.so.1",
    "libdl.so.2",
    "libm.so.6",
    "libnss_dns.so.2",
    "libnss_files.so.2",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libutil.so.1",
];
const MAX_LIBRARIES: usize = 512;
const MAX_FILE: u64 = 512 << 20;
const MAX_TOTAL: u64 = 2 << 30;

/// A set of libraries that holds everything its members need.
#[derive(Debug, Clone)]
pub(crate) struct Libraries<'a> {
    root: &'a Root,
    /// Searched after an object's own folders.
    system_folders: Vec<PathBuf>,
    /// By the name that the loader asks for. As in a process, the first of a name wins.
    pub by_name: BTreeMap<String, PathBuf>,
    size: u64,
}

/// An object and where it lies, with symlinks resolved.
#[derive(Debug, Clone)]
pub(crate) struct Located {
    pub path: PathBuf,
    pub object: Object,
    size: u64,
}

impl Located {
    pub fn read(root: &Root, path: &Path) -> Result<Self> {
        let path = root.resolve(path).map_err(Error::reading(path))?;
        let file = root.open(&path).map_err(Error::reading(&path))?;
        let size = file.metadata().map_err(Error::reading(&path))?.len();
        if size > MAX_FILE {
            return Err(Error::TooLarge(path));
        }
        let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or_default());
        file.take(size).read_to_end(&mut bytes).map_err(Error::reading(&path))?;
        match Object::parse(&bytes) {
            Some(object) => Ok(Self { path, object, size }),
            None => Err(Error::NotAProgram(path)),
        }
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.object.search_path(self.path.parent().unwrap_or(Path::new("/")))
    }
}

impl<'a> Libraries<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self { root, system_folders: system_folders(root), by_name: BTreeMap::new(), size: 0 }
    }

    /// Adds what a program needs in order to start, and to look up names.
    pub fn add_for_program(&mut self, program: &Located) -> Result<()> {
        self.add_needed(program.clone(), Vec::new())?;
        if let Some(folder) = self.by_name.get("libc.so.6").and_then(|libc| libc.parent()) {
            let parts = GLIBC_PARTS.into_iter().filter(|name| self.root.is_file(&folder.join(name)));
            let mut user = program.clone();
            user.object.needed = parts.map(String::from).collect();
            self.add_needed(user, vec![folder.to_owned()])?;
        }
        Ok(())
    }

    /// Adds what a plug-in needs, if `program` could load it at all: packages ship some for other systems.
    pub fn add_for_plugin(&mut self, program: &Located, plugin: &Path) {
        let Ok(plugin) = Located::read(self.root, plugin) else { return };
        let mut extended = self.clone();
        if plugin.object.machine == program.object.machine
            && extended.add_needed(plugin, program.search_path()).is_ok()
        {
            *self = extended;
        }
    }

    fn add_needed(&mut self, first: Located, inherited: Vec<PathBuf>) -> Result<()> {
        let mut queue = VecDeque::from([(first, inherited)]);
        while let Some((user, inherited)) = queue.pop_front() {
            let folders = [user.search_path(), inherited].concat();
            for name in &user.object.needed {
                if self.by_name.contains_key(name) {
                    continue;
                }
                let library = self.search(name, &user, &folders)?;
                self.size += library.size;
                if self.by_name.len() >= MAX_LIBRARIES || self.size > MAX_TOTAL {
                    return Err(Error::TooLarge(user.path));
                }
                self.by_name.insert(name.clone(), library.path.clone());
                queue.push_back((library, folders.clone()));
            }
        }
        Ok(())
    }

    fn search(&self, name: &str, user: &Located, folders: &[PathBuf]) -> Result<Located> {
        // The name becomes a file's name in the bundle, so it must not be a path.
        let folders = folders.iter().chain(&self.system_folders).filter(|_| !name.contains('/'));
        folders
            .filter_map(|folder| Located::read(self.root, &folder.join(name)).ok())
            .find(|library| library.object.machine == user.object.machine)
            .ok_or_else(|| Error::MissingLibrary { object: user.path.clone(), library: name.into() })
    }
}

/// The folders of `ld.so.conf`, then those that loaders have built in.
fn system_folders(root: &Root) -> Vec<PathBuf> {
    const MAX_FILES: usize = 64;
    const MAX_FOLDERS: usize = 256;

    let mut folders = Vec::new();
    let mut files = VecDeque::from([PathBuf::from("/etc/ld.so.conf")]);
    for _ in 0..MAX_FILES {
        let Some(file) = files.pop_front() else { break };
        let text = root.text(&file).unwrap_or_default();
        for line in text.lines().take(MAX_FOLDERS) {
            let line = line.split('#').next().unwrap_or_default().trim();
            if let Some(pattern) = line.strip_prefix("include ") {
                files.extend(matching(root, &file.with_file_name("").join(pattern.trim())).take(MAX_FILES));
            } else if line.starts_with('/') && folders.len() < MAX_FOLDERS {
                folders.push(line.into());
            }
        }
    }
    let triplet = format!("{}-linux-gnu", std::env::consts::ARCH);
    folders.extend(["/lib", "/usr/lib"].map(|folder| Path::new(folder).join(&triplet)));
    folders.extend(["/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib"].map(PathBuf::from));
    folders
}

/// Expands a pattern such as `/etc/ld.so.conf.d/*.conf`.
fn matching(root: &Root, pattern: &Path) -> impl Iterator<Item = PathBuf> {
    let candidates = root.list(pattern.parent().unwrap_or(pattern));
    let pattern = pattern.to_string_lossy();
    candidates.into_iter().filter(move |path| {
        let path = path.to_string_lossy();
        match pattern.split_once('*') {
            Some((start, end)) => path.starts_with(start) && path.ends_with(end),
            None => path == pattern,
        }
    })
}
