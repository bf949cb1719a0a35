//! A service's `build`.

use lbox_base::Result;

use super::Reading;
use super::fields::Fields;
use super::values::{boolean, filled, is_map, pairs, string, strings, variables};
use crate::Node;
use crate::model::Build;

const UNHONOURED: &str = "cache_to entitlements isolation no_cache_filter platforms privileged provenance sbom shm_size ssh tags ulimits";

impl Reading<'_> {
    pub(super) fn build(&mut self, node: &Node) -> Result<Build> {
        if !is_map(node) {
            return Ok(Build { context: string(node)?, ..Build::default() });
        }
        let mut fields = Fields::new(node)?;
        let build = Build {
            context: fields.need("context", string)?,
            dockerfile: fields.or_default("dockerfile", filled)?,
            dockerfile_inline: fields.or_default("dockerfile_inline", filled)?,
            args: fields.or_default("args", variables)?,
            target: fields.or_default("target", filled)?,
            additional_contexts: fields.or_default("additional_contexts", pairs)?,
            labels: fields.or_default("labels", pairs)?,
            cache_from: fields.or_default("cache_from", strings)?,
            extra_hosts: fields.or_default("extra_hosts", |node| self.extra_hosts(node))?,
            network: fields.or_default("network", filled)?,
            no_cache: fields.or_default("no_cache", boolean)?,
            pull: fields.or_default("pull", boolean)?,
            secrets: fields.each("secrets", |node| self.file_use("secrets", "", node))?,
        };
        if build.dockerfile.is_some() && build.dockerfile_inline.is_some() {
            return Err(node.key_place.error("keep only one of `dockerfile` and `dockerfile_inline`"));
        }
        fields.finish(self, "build.", UNHONOURED);
        Ok(build)
    }
}
