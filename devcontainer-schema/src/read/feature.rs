//! `devcontainer-feature.json`, and what a Feature or a file leaves in an image's label.

use serde_json::{Map, Value};

use super::config::features;
use super::metadata::metadata;
use super::{Field, Object, Result};
use crate::{FeatureManifest, FeatureOption, Hook};

/// Besides the lifecycle commands.
const FROM_EITHER: [&str; 6] = ["init", "privileged", "capAdd", "securityOpt", "mounts", "customizations"];
const FROM_A_FEATURE: [&str; 1] = ["entrypoint"];
const FROM_A_FILE: [&str; 13] = [
    "waitFor",
    "containerEnv",
    "containerUser",
    "remoteUser",
    "userEnvProbe",
    "remoteEnv",
    "overrideCommand",
    "portsAttributes",
    "otherPortsAttributes",
    "forwardPorts",
    "shutdownAction",
    "updateRemoteUserUID",
    "hostRequirements",
];

pub(crate) fn feature(root: &Field<'_>) -> Result<FeatureManifest> {
    let object = root.object()?;
    // Checked here, where a mistake has a line, and not first in the label.
    metadata(&object)?;
    object.get("entrypoint", Field::string)?;
    Ok(FeatureManifest {
        id: object.get("id", Field::string)?,
        version: object.get("version", Field::scalar)?,
        current_id: object.get("currentId", Field::string)?,
        legacy_ids: object.or_default("legacyIds", Field::strings)?,
        deprecated: object.or_default("deprecated", Field::boolean)?,
        options: object.or_default("options", |field| field.map(option))?,
        container_env: object.or_default("containerEnv", |field| field.map(Field::scalar))?,
        depends_on: object.or_default("dependsOn", features)?,
        installs_after: object.or_default("installsAfter", Field::strings)?,
        label_entry: pick(&object, &FROM_A_FEATURE)?,
    })
}

pub(crate) fn label_entry_of_file(root: &Field<'_>) -> Result<Map<String, Value>> {
    pick(&root.object()?, &FROM_A_FILE)
}

pub(crate) fn label_entries(root: &Field<'_>) -> Result<Vec<Map<String, Value>>> {
    root.one_or_list(Field::json_object)
}

fn option(field: &Field<'_>) -> Result<FeatureOption> {
    let object = field.object()?;
    let scalars = |field: &Field<'_>| field.one_or_list(Field::scalar);
    Ok(FeatureOption {
        default: object.get("default", scalars)?.map(|items| items.join(",")),
        choices: object.or_default("enum", scalars)?,
    })
}

fn pick(object: &Object<'_>, own: &[&'static str]) -> Result<Map<String, Value>> {
    let keys =
        Hook::IN_CONTAINER.map(Hook::property).into_iter().chain(FROM_EITHER).chain(own.iter().copied());
    keys.filter_map(|key| object.field(key))
        .map(|field| Ok((field.key().to_owned(), field.json()?)))
        .collect()
}
