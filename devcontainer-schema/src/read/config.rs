//! The properties that only a file can give.

use std::collections::BTreeMap;

use super::metadata::{lifecycle_command, metadata, variables};
use super::{Field, Object, Result, mounts, ports};
use crate::jsonc::Json;
use crate::source::excerpt;
use crate::workspace::Defaults;
use crate::{
    Build, Compose, Config, Container, Feature, Hook, InvalidValue, Mount, Problem, Secret, Variables,
};

pub(crate) fn config(root: &Field<'_>, defaults: &Defaults) -> Result<Config> {
    let object = root.object()?;
    object.get("$schema", Field::written)?;
    // The legacy keys are here only if they could not be folded in.
    object.get("extensions", Field::strings)?;
    object.get("settings", Field::object)?;
    object.field("devPort");

    let container = container(root, &object)?;
    let is_compose = matches!(container, Container::Compose(_));
    warn_of_misplaced_keys(&object, is_compose);
    let config = Config {
        name: object.get("name", Field::string)?,
        container,
        workspace_folder: workspace_folder(&object, defaults)?,
        workspace_mount: workspace_mount(&object, defaults)?.filter(|_| !is_compose),
        run_args: object.or_default("runArgs", mounts::run_args)?,
        app_ports: object.or_default("appPort", ports::app_ports)?,
        initialize_command: object.or_default(Hook::Initialize.property(), lifecycle_command)?,
        features: object.or_default("features", features)?,
        override_feature_install_order: object.or_default("overrideFeatureInstallOrder", Field::strings)?,
        secrets: object.or_default("secrets", |field| variables(field, secret))?,
        metadata: metadata(&object)?,
    };
    object.warn_of_unknown_keys();
    Ok(config)
}

pub(crate) fn defaults(root: &Field<'_>, variables: &Variables<'_>) -> Result<Defaults> {
    let is_compose = root.object()?.field("dockerComposeFile").is_some();
    Ok(if is_compose { Defaults::for_compose() } else { Defaults::for_container(variables) })
}

pub(crate) fn workspace_folder(object: &Object<'_>, defaults: &Defaults) -> Result<String> {
    let given = object.get("workspaceFolder", |field| {
        let written = field.written()?;
        if written.contains("${containerWorkspaceFolder") {
            let hint = "`workspaceFolder` cannot refer to itself; use `${localWorkspaceFolderBasename}`";
            return Err(field.error(InvalidValue::new(written, "a folder", hint)));
        }
        field.string()
    })?;
    Ok(given.filter(|folder| !folder.is_empty()).unwrap_or_else(|| defaults.folder.clone()))
}

fn workspace_mount(object: &Object<'_>, defaults: &Defaults) -> Result<Option<Mount>> {
    match object.field("workspaceMount") {
        None => Ok(defaults.mount.clone()),
        Some(field) if field.written()?.is_empty() => Ok(None),
        Some(field) => mounts::mount(&field),
    }
}

fn container(root: &Field<'_>, object: &Object<'_>) -> Result<Container> {
    let image = object.get("image", name)?;
    match (object.field("dockerComposeFile"), build(object)?, image) {
        (Some(files), None, None) => compose(object, &files).map(Container::Compose),
        (Some(files), ..) => Err(files.key_error(Problem::ComposeAndImage)),
        (None, Some(build), _) => {
            if let Some(image) = object.field("image") {
                image.warn_ignored("the Dockerfile is built instead");
            }
            Ok(Container::Build(build))
        }
        (None, None, Some(image)) => Ok(Container::Image(image)),
        (None, None, None) => Err(no_container(root, object)),
    }
}

/// A refusal hides the warnings, so this one carries the misspelling that may have caused it.
fn no_container(root: &Field<'_>, object: &Object<'_>) -> crate::Error {
    let in_build = || {
        let build = object.field("build")?.object().ok()?;
        build.field("dockerfile");
        build.misspelling_of(&["dockerfile"])
    };
    match object.misspelling_of(&["image", "build", "dockerFile", "dockerComposeFile"]).or_else(in_build) {
        Some((field, likely)) => {
            field.key_error(Problem::NoContainer { misspelt: Some((excerpt(field.key()), likely)) })
        }
        None => root.error(Problem::NoContainer { misspelt: None }),
    }
}

fn build(object: &Object<'_>) -> Result<Option<Build>> {
    let mut dockerfile = object.get("dockerFile", name)?;
    let mut build = Build { context: object.get("context", Field::string)?, ..Build::default() };
    if let Some(section) = object.get("build", Field::object)? {
        dockerfile = dockerfile.or(section.get("dockerfile", name)?);
        build.context = build.context.or(section.get("context", Field::string)?);
        build.target = section.get("target", Field::string)?.filter(|target| !target.is_empty());
        build.args = section.or_default("args", |field| variables(field, Field::scalar))?;
        build.cache_from = section.or_default("cacheFrom", |field| field.one_or_list(Field::string))?;
        build.options = section.or_default("options", Field::strings)?;
        section.warn_of_unknown_keys();
    }
    if dockerfile.is_none() {
        for field in ["build", "context"].into_iter().filter_map(|key| object.field(key)) {
            field.warn_ignored("no Dockerfile is named");
        }
    }
    Ok(dockerfile.map(|dockerfile| Build { dockerfile, ..build }))
}

fn compose(object: &Object<'_>, files: &Field<'_>) -> Result<Compose> {
    Ok(Compose {
        files: files.one_or_list(name)?,
        service: object.get("service", name)?.ok_or_else(|| files.key_error(Problem::NoService))?,
        run_services: object.get("runServices", Field::strings)?,
    })
}

fn warn_of_misplaced_keys(object: &Object<'_>, is_compose: bool) {
    let (keys, because): (&[_], _) = if is_compose {
        (&["runArgs", "appPort", "workspaceMount"], "with Compose, it belongs in the Compose file")
    } else {
        (&["service", "runServices"], "there is no `dockerComposeFile`")
    };
    for field in keys.iter().filter_map(|key| object.field(key)) {
        field.warn_ignored(because);
    }
}

/// A string that names something, and so is not written empty.
fn name(field: &Field<'_>) -> Result<String> {
    if field.written()?.trim().is_empty() {
        return Err(field.error(InvalidValue::new("", "a name", "fill it in, or remove the key")));
    }
    field.string()
}

pub(super) fn features(field: &Field<'_>) -> Result<Vec<Feature>> {
    let features: Vec<_> = field.map(feature_options)?;
    Ok(features.into_iter().filter_map(|(id, options)| Some(Feature { id, options: options? })).collect())
}

/// `None` for a Feature that is switched off.
fn feature_options(field: &Field<'_>) -> Result<Option<BTreeMap<String, String>>> {
    match field.raw() {
        Json::Bool(wanted) => Ok(wanted.then(BTreeMap::new)),
        Json::String(_) | Json::Number(_) => Ok(Some([("version".to_owned(), field.scalar()?)].into())),
        Json::Object(_) => field.map(feature_option).map(Some),
        _ => Err(field.wrong_type("an object of options")),
    }
}

fn feature_option(field: &Field<'_>) -> Result<String> {
    // The specification has no lists here, but other tools pass one on with commas between its items.
    Ok(field.one_or_list(Field::scalar)?.join(","))
}

fn secret(field: &Field<'_>) -> Result<Secret> {
    let object = field.object()?;
    let secret = Secret {
        description: object.get("description", Field::string)?,
        documentation_url: object.get("documentationUrl", Field::string)?,
    };
    object.warn_of_unknown_keys();
    Ok(secret)
}
