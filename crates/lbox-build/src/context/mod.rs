//! A folder of the host that a build may read.
//!
//! It is usually a workspace, which a running box can change at any moment. So nothing here follows a
//! link out of it, and a step that reads it tells the digest of what it really got.

pub(crate) mod beneath;
mod digest;
mod failure;
mod ignore;
mod memory;
mod pattern;
mod select;
#[cfg(test)]
mod tests;
mod walk;

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

pub(crate) use digest::{Hash, Hashing, digest};
use failure::Failure;
use ignore::Ignore;
use lbox_base::{Context as _, Dirs, Result};
use lbox_recipe::{Copy, Source};
use lbox_runtime::fs::Root;
use lbox_runtime::ids::Outer;
pub use memory::HASHES_FOLDER;
use memory::Memory;
use pattern::clean;
use rustix::fs::fstat;
use rustix::process::geteuid;
pub(crate) use select::{Files, Found};
pub(crate) use walk::Entry;

use crate::copy::Writer;

#[derive(Debug)]
pub struct Context {
    pub(crate) files: Files,
    folder: PathBuf,
}

/// What a step reads from a context.
#[derive(Debug, Clone, Copy)]
pub enum Wanted<'a> {
    Copy(&'a Copy),
    /// The source of a bind mount, or the seed of a cache.
    Mount(&'a str),
}

#[derive(Debug)]
pub struct Exported {
    /// The file or folder to mount.
    pub path: PathBuf,
    /// Of what was really read. The step may be cached only under a key made from this.
    pub digest: String,
}

impl Context {
    /// Both are real paths. A symlink on the way is refused, since a box may have put it there after
    /// the path was approved.
    pub fn open(folder: &Path, dockerfile: Option<&Path>) -> Result<Self> {
        let mut context = Self::whole(folder)?;
        context.files.ignore = Ignore::find(context.files.top.as_fd(), folder, dockerfile)?;
        Ok(context)
    }

    /// Like [`Self::open`], with no ignore file.
    pub fn whole(folder: &Path) -> Result<Self> {
        let title = format!("the build context {}", folder.display());
        let top = beneath::open_top(folder).with_context(|| format!("cannot open {title}"));
        let top = top.map_err(|report| report.or_hint("name a folder that exists, by its real path"))?;
        Ok(Self { files: Files::new(top, title), folder: folder.into() })
    }

    /// Leaves out these real paths of the host, whatever the ignore file says.
    pub fn hide(&mut self, paths: &[PathBuf]) {
        for path in paths {
            if self.folder.starts_with(path) {
                self.files.ignore.patterns.cover(Path::new(""));
            } else if let Ok(inside) = path.strip_prefix(&self.folder) {
                self.files.ignore.patterns.cover(inside);
            }
        }
    }

    /// On the host or in U0. It enters U0 by itself for the files of a box's other users.
    pub fn digest(&self, wanted: Wanted<'_>, dirs: &Dirs) -> Result<String> {
        match self.read_digest(wanted, &dirs.cache) {
            Err(failure) if failure.is_denial() && !geteuid().is_root() => {
                Outer::run(&dirs.data, || Ok(self.read_digest(wanted, &dirs.cache)?))
            }
            digest => Ok(digest?),
        }
    }

    /// Makes a copy of `source` that belongs to the image's root. Call it in U0. `into` is a private folder,
    /// made if it is missing.
    pub fn export(&self, source: &str, into: &Path) -> Result<Exported> {
        const NAME: &str = "source";
        std::fs::create_dir_all(into).with_context(|| format!("cannot create {}", into.display()))?;
        let mut found = self.files.exactly(clean(source).as_ref())?;
        Writer::plain(&Root::open(into)?).place(&self.files, &mut found, NAME)?;
        Ok(Exported { path: into.join(NAME), digest: digest(&[vec![found]]) })
    }

    fn read_digest(&self, wanted: Wanted<'_>, cache: &Path) -> Result<String, Failure> {
        let (mut sources, mut subject) = (Vec::new(), vec![self.files.title.as_str()]);
        match wanted {
            Wanted::Mount(source) => {
                sources.push(vec![self.files.exactly(clean(source).as_ref())?]);
                subject.push(source);
            }
            Wanted::Copy(copy) => {
                for source in &copy.sources {
                    if let Source::Path { pattern, .. } = source {
                        sources.push(self.files.select(pattern, copy)?);
                        subject.push(pattern);
                    }
                }
                subject.extend(copy.exclude.iter().map(String::as_str));
            }
        }
        let mut memory = Memory::load(cache, &subject.join("\0"));
        let entries = sources.iter_mut().flatten().flat_map(|found| &mut found.entries);
        for entry in entries.filter(|entry| entry.kind().is_file()) {
            entry.content = Some(self.hash(entry, &mut memory)?);
        }
        memory.save();
        Ok(digest(&sources))
    }

    fn hash(&self, entry: &Entry, memory: &mut Memory) -> Result<Hash, Failure> {
        if let Some(hash) = memory.recall(&entry.stat) {
            return Ok(hash);
        }
        let file = self.files.open(entry)?;
        let mut read = || {
            let hash = Hashing::new(file.try_clone()?, entry).finish()?;
            memory.note(&entry.stat, &fstat(&file)?, hash);
            Ok(hash)
        };
        read().map_err(|error: std::io::Error| Failure::at(&entry.real, error))
    }
}
