//! `cacheFrom`: the steps that a pushed image lists become entries of the step cache.

use lbox_base::Report;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::manifest::Layer;
use crate::registry::{Http, Registry};
use crate::{Progress, Source, Store, parallel, pull};

/// In an image's configuration, where other programs ignore it.
#[derive(Default, Serialize, Deserialize)]
pub struct CachedSteps(pub Vec<CachedStep>);

#[derive(Serialize, Deserialize)]
pub struct CachedStep {
    pub key: String,
    pub diff_id: Digest,
}

impl CachedStep {
    /// Its layer's entry in the cache. Another image may have another layer for the same key.
    fn name(&self) -> String {
        format!("layer {} of {}", self.diff_id.hex(), self.key)
    }
}

impl CachedSteps {
    pub const FIELD: &str = "lbox.steps.v1";

    fn parse(config: &[u8]) -> Option<Self> {
        let config: serde_json::Value = serde_json::from_slice(config).ok()?;
        Self::deserialize(&config[Self::FIELD]).ok()
    }
}

/// Fetches the layers of the steps that `scope` lacks, and gives their number. Only the image says
/// that those steps make those layers, so `scope` must be one project's own.
///
/// It belongs in U0. Its threads have all ended when it returns.
pub fn import_cache(
    store: &Store,
    source: &Source,
    scope: &str,
    progress: &dyn Progress,
) -> lbox_base::Result<usize> {
    let (builds, name) = (store.builds(), source.reference.short());
    let import = |registry: Registry| -> Result<usize> {
        let manifest = registry.manifest(&source.reference)?;
        let json = registry.config(&manifest.config)?;
        let most = manifest.layer_count();
        let (_, layers) = manifest.with_config(&json)?;
        let Some(CachedSteps(steps)) = CachedSteps::parse(&json) else {
            progress.warning(&format!("{name} was not pushed by lbox, so it saves no step"));
            return Ok(0);
        };
        let steps = &steps[..steps.len().min(most)];
        let missing = steps.iter().filter(|step| builds.find(scope, &step.name()).is_none());
        let layer_of = |step: &CachedStep| layers.iter().find(|layer| layer.diff_id == step.diff_id);
        let wanted: Vec<(String, &Layer)> =
            missing.filter_map(|step| Some((step.name(), layer_of(step)?))).collect();
        let imported = parallel::map(
            &wanted,
            |(_, layer)| layer.blob.size,
            |(key, layer), cancelled| {
                let draft = builds.draft().map_err(Error::Record)?;
                pull::fetch_layer(&registry, layer, &draft.changes, progress, cancelled)?;
                builds.commit(&draft, scope, key).map_err(Error::Record)?;
                progress.layer_finished(layer.blob.digest.short());
                Ok(())
            },
        );
        let count = imported?.len();
        let chain =
            steps.iter().map_while(|step| Some((step.key.as_str(), builds.find(scope, &step.name())?)));
        builds.chain_imported(scope, chain).map_err(Error::Record)?;
        Ok(count)
    };
    let imported = Http::new(&source.transport).and_then(|http| {
        source.first_that_works(progress, |endpoint| import(Registry::connect(&http, endpoint)?))
    });
    imported.map_err(|error| Report::from(error).during(format!("cannot use {name} as a cache")))
}
