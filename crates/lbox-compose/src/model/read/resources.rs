//! The top-level networks, volumes, secrets and configs.

use lbox_base::Result;

use super::Reading;
use super::fields::Fields;
use super::values::{boolean, filled, is_map, path, string};
use crate::Node;
use crate::model::{FileSource, Network, Volume};

impl Reading<'_> {
    pub(super) fn network_definition(&mut self, name: &str, node: &Node) -> Result<Network> {
        let prefix = format!("networks.{name}.");
        let mut fields = Fields::new(node)?;
        let (name, external) = identity(&mut fields)?;
        let network = Network { name, external, internal: fields.or_default("internal", boolean)? };
        if fields.or_default("driver", filled)?.is_some_and(|driver| driver != "bridge") {
            self.does_not_honour(format!("{prefix}driver"));
        }
        fields.finish(self, &prefix, "attachable driver_opts enable_ipv4 enable_ipv6 ipam labels");
        Ok(network)
    }

    pub(super) fn volume_definition(&mut self, name: &str, node: &Node) -> Result<Volume> {
        let prefix = format!("volumes.{name}.");
        let mut fields = Fields::new(node)?;
        let (name, external) = identity(&mut fields)?;
        let mut volume = Volume { name, external, ..Volume::default() };
        let is_local = fields.or_default("driver", filled)?.is_none_or(|driver| driver == "local");
        if !is_local {
            self.does_not_honour(format!("{prefix}driver"));
        }
        if let Some(options) = fields.node("driver_opts") {
            let flags = options.get("o").and_then(Node::scalar).unwrap_or_default();
            let has = |wanted| flags.split(',').any(|flag| flag == wanted);
            if is_local && (has("bind") || has("rbind")) {
                volume.bind = Some(Fields::new(options)?.need("device", path)?);
                volume.read_only = has("ro");
            } else {
                self.does_not_honour(format!("{prefix}driver_opts"));
            }
        }
        fields.finish(self, &prefix, "labels");
        Ok(volume)
    }

    pub(super) fn file_source(&mut self, section: &str, name: &str, node: &Node) -> Result<FileSource> {
        let mut fields = Fields::new(node)?;
        let sources = [
            identity(&mut fields)?.1.then_some(FileSource::External),
            fields.maybe("file", path)?.map(FileSource::File),
            fields.maybe("environment", string)?.map(FileSource::Environment),
            fields.maybe("content", string)?.map(FileSource::Content),
        ];
        fields.finish(self, &format!("{section}.{name}."), "driver driver_opts labels template_driver");
        let mut sources = sources.into_iter().flatten();
        match (sources.next(), sources.next()) {
            (Some(source), None) => Ok(source),
            _ => Err(node.key_place.error("give exactly one of `file`, `environment` and `content`")),
        }
    }
}

/// `name` and `external`, which older files write as `external: { name: ... }`.
fn identity(fields: &mut Fields<'_>) -> Result<(Option<String>, bool)> {
    let name = fields.or_default("name", filled)?;
    match fields.node("external") {
        Some(old) if is_map(old) => Ok((name.or(Fields::new(old)?.or_default("name", filled)?), true)),
        Some(external) => Ok((name, boolean(external)?)),
        None => Ok((name, false)),
    }
}
