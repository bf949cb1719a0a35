//! Where a step's layer is looked for, and where it is kept.
//!
//! Projects share layers, but a layer that depends on more than its key shows stays with its project,
//! and so does all that is built on it. So no project can choose what another one gets.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lbox_base::Result;
use lbox_image::{Builds, Draft};

use crate::Build;
use crate::key::{Audience, Key};

const SHARED: &str = "";

#[derive(Debug, Clone)]
pub struct Layer {
    pub path: PathBuf,
    pub is_shared: bool,
}

#[derive(Debug)]
pub struct Cache<'a> {
    pub builds: Builds,
    project: &'a str,
    no_cache: bool,
    /// What this build has made, by exact key. Another build may replace it in the store meanwhile.
    made: HashMap<String, Layer>,
}

impl<'a> Cache<'a> {
    pub fn new(builds: Builds, build: &'a Build) -> Self {
        Self { builds, project: &build.project, no_cache: build.no_cache, made: HashMap::new() }
    }

    /// `parent` is the layer of the step before, if there is one.
    pub fn find(&self, key: &Key, parent: Option<&Path>, audience: Audience) -> Option<Layer> {
        let made = self.made.get(&key.exact).cloned();
        if made.is_some() || self.no_cache {
            return made;
        }
        self.find_own(key, parent).or_else(|| {
            let shared = self.builds.find(SHARED, &key.exact).filter(|_| audience != Audience::Project)?;
            Some(Layer { path: shared.path, is_shared: true })
        })
    }

    pub fn commit(
        &mut self,
        draft: &Draft,
        key: &Key,
        parent: Option<&Path>,
        audience: Audience,
    ) -> Result<Layer> {
        let is_shared = self.may_share(key, parent, audience);
        let scope = if is_shared { SHARED } else { self.project };
        let layer = Layer { path: self.builds.commit(draft, scope, &key.exact)?.path, is_shared };
        self.made.insert(key.exact.clone(), layer.clone());
        Ok(layer)
    }

    /// Lets `key` lead to a layer that is in the cache already.
    pub fn assign(
        &mut self,
        mut layer: Layer,
        key: &Key,
        parent: Option<&Path>,
        audience: Audience,
    ) -> Result<Layer> {
        layer.is_shared &= self.may_share(key, parent, audience);
        self.builds.assign(&layer.path, if layer.is_shared { SHARED } else { self.project }, &key.exact)?;
        self.made.insert(key.exact.clone(), layer.clone());
        Ok(layer)
    }

    /// With `no_cache` the project may have an older layer, which would hide a shared one.
    fn may_share(&self, key: &Key, parent: Option<&Path>, audience: Audience) -> bool {
        audience == Audience::Everyone && self.find_own(key, parent).is_none()
    }

    /// A layer from `cacheFrom`.
    pub fn find_imported(&self, portable_key: &str, parent: Option<&Path>) -> Option<Layer> {
        let layer = self.builds.find_imported(self.project, portable_key, parent)?;
        Some(Layer { path: layer.path, is_shared: false })
    }

    fn find_own(&self, key: &Key, parent: Option<&Path>) -> Option<Layer> {
        let own = self.builds.find(self.project, &key.exact);
        own.map(|layer| Layer { path: layer.path, is_shared: false })
            .or_else(|| self.find_imported(&key.portable, parent))
    }
}
