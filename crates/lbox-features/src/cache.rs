//! Fetched Features, kept by digest, and the digest that each id last stood for.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use lbox_base::stored::Stored;
use lbox_base::text::short_hash;
use lbox_base::{Context, Dirs, Result};
use lbox_image::{Digest, Owners, unpack_archive};
use serde::{Deserialize, Serialize};

use crate::beneath::Beneath;
use crate::error::Error;
use crate::fetch::Fetcher;
use crate::id::{Location, Remote};
use crate::package::Package;
use crate::{LockMode, Request};

/// In the cache folder.
pub const CACHE_FOLDER: &str = "features-v1";
const MAX_UNPACKED_BYTES: u64 = 1 << 30;

pub(crate) struct Cache<'a> {
    folder: PathBuf,
    refresh: bool,
    pub fetcher: Fetcher<'a>,
}

#[derive(Serialize, Deserialize)]
struct Name {
    digest: Digest,
}

impl Stored for Name {
    const VERSION: u32 = 1;
}

impl<'a> Cache<'a> {
    pub fn new(request: &Request<'a>) -> Self {
        Self {
            folder: request.cache.join(CACHE_FOLDER),
            refresh: request.refresh || request.lock == LockMode::Update,
            fetcher: Fetcher::new(request),
        }
    }

    /// `pin` is the digest that it must have.
    pub fn find(&self, remote: &Remote, pin: Option<Digest>) -> Result<Package> {
        // A digest in the id itself outranks the lock's.
        let pin =
            if let Remote::Registry(reference) = remote { reference.digest().cloned().or(pin) } else { pin };
        let name = self.folder.join(format!("name-{}.json", short_hash(remote.to_string(), 64)));
        // A damaged record costs only a download.
        let remembered = || Some(Name::load(&name).ok().flatten().filter(|_| !self.refresh)?.digest);
        let digest = match pin.clone().or_else(remembered) {
            Some(digest) if self.tree(remote, &digest).is_dir() => digest,
            _ => {
                let (digest, archive) = self.fetcher.fetch(remote, pin.as_ref())?;
                if let Some(expected) = pin.clone().filter(|pin| *pin != digest) {
                    return Err(Error::Integrity { expected, found: digest }.into());
                }
                self.keep(&archive, &self.tree(remote, &digest))?;
                // One project's lock must not decide what the id means to the others.
                if pin.is_none() {
                    Name { digest: digest.clone() }.save(&name)?;
                }
                digest
            }
        };
        let root = Beneath(self.tree(remote, &digest));
        Ok(Package::read(Location::Remote(remote.clone()), Some(digest), &root, Path::new(""))?)
    }

    fn tree(&self, remote: &Remote, digest: &Digest) -> PathBuf {
        let kind = if matches!(remote, Remote::Registry(_)) { "oci" } else { "tarball" };
        self.folder.join(format!("{kind}-{}", digest.hex()))
    }

    /// The tree appears whole or not at all, also beside another build and after a power cut.
    fn keep(&self, archive: &[u8], tree: &Path) -> Result<()> {
        if tree.is_dir() {
            return Ok(());
        }
        let step = || format!("cannot write in {}", self.folder.display());
        Dirs::create_private(&self.folder)?;
        let draft = tempfile::tempdir_in(&self.folder).with_context(step)?;
        unpack_archive(archive, draft.path(), Owners::Caller, MAX_UNPACKED_BYTES)?;
        sync_tree(draft.path()).with_context(step)?;
        match fs::rename(draft.path(), tree) {
            Err(_) if tree.is_dir() => Ok(()),
            renamed => renamed.with_context(step),
        }
    }
}

fn sync_tree(root: &Path) -> io::Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            match entry.file_type()? {
                kind if kind.is_dir() => folders.push(entry.path()),
                kind if kind.is_file() => File::open(entry.path())?.sync_data()?,
                _ => {}
            }
        }
    }
    Ok(())
}
