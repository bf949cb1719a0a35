//! Downloads a Feature's archive.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use lbox_base::Result;
use lbox_image::{Digest, Environment, Guard, Progress, Reference, Registries, Source, artifact, download};

use crate::Request;
use crate::error::Error;
use crate::id::Remote;

const MAX_ARCHIVE_BYTES: u64 = 256 << 20;
const FEATURE_KIND: &str = "application/vnd.devcontainers";

pub(crate) struct Fetcher<'a> {
    registries: &'a Registries,
    home: &'a Path,
    guard: Guard<'a>,
    warnings: Mutex<Vec<String>>,
}

impl<'a> Fetcher<'a> {
    pub fn new(&Request { registries, home, guard, .. }: &Request<'a>) -> Self {
        Self { registries, home, guard, warnings: Mutex::default() }
    }

    /// Gives the digest that a lock records, and the archive. A registry is asked for `pin`, not the tag.
    pub fn fetch(&self, remote: &Remote, pin: Option<&Digest>) -> Result<(Digest, Vec<u8>)> {
        match (remote, pin) {
            (Remote::Tarball(url), _) => {
                let environment = Environment::current(self.home);
                let archive = download(url, MAX_ARCHIVE_BYTES, self.registries, environment, self.guard)?;
                Ok((Digest::of(&archive), archive))
            }
            (Remote::Registry(reference), None) => self.artifact(reference),
            (Remote::Registry(reference), Some(pin)) => {
                self.artifact(&format!("{}/{}@{pin}", reference.registry(), reference.repository()).parse()?)
            }
        }
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.warnings.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn artifact(&self, reference: &Reference) -> Result<(Digest, Vec<u8>)> {
        let source = Source::prepare(reference, self.registries, self.home)?;
        let found = artifact(&source, MAX_ARCHIVE_BYTES, self)?;
        if found.kind != FEATURE_KIND {
            return Err(Error::NotAFeature(found.kind).into());
        }
        Ok((found.digest, found.layer))
    }
}

impl Progress for Fetcher<'_> {
    fn warning(&self, message: &str) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    }
}
