//! The properties that files and labels share.

use std::collections::BTreeMap;

use super::{Field, Object, Result, customizations, mounts, ports};
use crate::jsonc::Json;
use crate::{
    Command, Gpu, Hook, HostRequirements, InvalidValue, LifecycleCommand, Metadata, ShutdownAction, Template,
    UserEnvProbe, parse_size,
};

const PROBES: [(&str, UserEnvProbe); 4] = [
    ("none", UserEnvProbe::None),
    ("loginShell", UserEnvProbe::LoginShell),
    ("interactiveShell", UserEnvProbe::InteractiveShell),
    ("loginInteractiveShell", UserEnvProbe::LoginInteractiveShell),
];

const SHUTDOWN_ACTIONS: [(&str, ShutdownAction); 3] = [
    ("none", ShutdownAction::None),
    ("stopContainer", ShutdownAction::StopContainer),
    ("stopCompose", ShutdownAction::StopCompose),
];

pub(crate) fn label(root: &Field<'_>) -> Result<Vec<Metadata>> {
    root.one_or_list(|entry| {
        let object = entry.object()?;
        let entry = Metadata {
            id: object.get("id", Field::string)?,
            entrypoint: object.or_default("entrypoint", unless_empty)?,
            ..metadata(&object)?
        };
        for key in [Hook::Initialize.property(), "runArgs", "appPort", "workspaceMount", "features"] {
            if let Some(field) = object.field(key) {
                field.warn_ignored("an image label cannot set it");
            }
        }
        object.warn_of_unknown_keys();
        Ok(entry)
    })
}

pub(super) fn metadata(object: &Object<'_>) -> Result<Metadata> {
    Ok(Metadata {
        id: None,
        entrypoint: None,
        init: object.or_default("init", Field::boolean)?,
        privileged: object.or_default("privileged", Field::boolean)?,
        cap_add: object.or_default("capAdd", Field::strings)?,
        security_opt: object.or_default("securityOpt", Field::strings)?,
        mounts: object.or_default("mounts", mounts::mounts)?,
        lifecycle: lifecycle(object)?,
        wait_for: object.or_default("waitFor", hook)?,
        container_user: object.or_default("containerUser", unless_empty)?,
        remote_user: object.or_default("remoteUser", unless_empty)?,
        update_remote_user_uid: object.get("updateRemoteUserUID", Field::boolean)?,
        user_env_probe: object.or_default("userEnvProbe", |field| field.choice(&PROBES))?,
        container_env: object.or_default("containerEnv", |field| variables(field, Field::scalar))?,
        remote_env: object.or_default("remoteEnv", |field| variables(field, remote_value))?,
        override_command: object.get("overrideCommand", Field::boolean)?,
        shutdown_action: object.or_default("shutdownAction", |field| field.choice(&SHUTDOWN_ACTIONS))?,
        forward_ports: object.or_default("forwardPorts", ports::forward_ports)?,
        ports_attributes: object.or_default("portsAttributes", ports::ports_attributes)?,
        other_ports_attributes: object.get("otherPortsAttributes", ports::attributes)?,
        host_requirements: object.or_default("hostRequirements", host_requirements)?,
        customizations: object.or_default("customizations", customizations::customizations)?,
    })
}

fn unless_empty(field: &Field<'_>) -> Result<Option<String>> {
    Ok(Some(field.string()?).filter(|text| !text.is_empty()))
}

/// An object whose keys are the names of environment variables.
pub(super) fn variables<'a, T>(
    field: &Field<'a>,
    read: impl Fn(&Field<'a>) -> Result<T>,
) -> Result<BTreeMap<String, T>> {
    field.map(|field| {
        if field.key().is_empty() || field.key().contains(['=', '\0']) {
            let hint = r#"write `"NAME": "value"`, with no `=` in the name"#;
            return Err(field.key_error(InvalidValue::new(field.key(), "the name of a variable", hint)));
        }
        read(field)
    })
}

fn remote_value(field: &Field<'_>) -> Result<Option<Template>> {
    match field.raw() {
        Json::Null => Ok(None),
        Json::String(_) => field.template(field.written()?).map(Some),
        _ => field.scalar().map(Template::literal).map(Some),
    }
}

fn hook(field: &Field<'_>) -> Result<Option<Hook>> {
    let hooks = [Hook::Initialize].into_iter().chain(Hook::IN_CONTAINER);
    field.choice(&hooks.map(|hook| (hook.property(), hook)).collect::<Vec<_>>())
}

fn lifecycle(object: &Object<'_>) -> Result<BTreeMap<Hook, LifecycleCommand>> {
    let mut commands = BTreeMap::new();
    for hook in Hook::IN_CONTAINER {
        commands
            .extend(object.or_default(hook.property(), lifecycle_command)?.map(|command| (hook, command)));
    }
    Ok(commands)
}

/// `None` where there is nothing to run.
pub(super) fn lifecycle_command(field: &Field<'_>) -> Result<Option<LifecycleCommand>> {
    match field.raw() {
        Json::String(_) | Json::Array(_) => Ok(command(field)?.map(LifecycleCommand::Single)),
        Json::Object(_) => {
            let named: Vec<_> = field.map(command)?;
            let named: Vec<_> =
                named.into_iter().filter_map(|(name, command)| Some((name, command?))).collect();
            Ok((!named.is_empty()).then_some(LifecycleCommand::Parallel(named)))
        }
        _ => Err(field.wrong_type("a string, an array or an object")),
    }
}

fn command(field: &Field<'_>) -> Result<Option<Command>> {
    match field.raw() {
        Json::String(_) => Ok(unless_empty(field)?.map(Command::Shell)),
        Json::Array(items) if items.is_empty() => Ok(None),
        Json::Array(_) => Ok(Some(Command::Exec(field.strings()?))),
        _ => Err(field.wrong_type("a string or an array")),
    }
}

fn host_requirements(field: &Field<'_>) -> Result<HostRequirements> {
    let object = field.object()?;
    let requirements = HostRequirements {
        cpus: object.or_default("cpus", count)?,
        memory: object.or_default("memory", size)?,
        storage: object.or_default("storage", size)?,
        gpu: object.or_default("gpu", gpu)?,
    };
    object.warn_of_unknown_keys();
    Ok(requirements)
}

fn gpu(field: &Field<'_>) -> Result<Option<Gpu>> {
    match field.raw() {
        Json::Bool(required) => Ok(required.then_some(Gpu::Required { cores: None, memory: None })),
        Json::String(_) => field.choice(&[("optional", Gpu::Optional)]),
        Json::Object(_) => {
            let object = field.object()?;
            let (cores, memory) = (object.or_default("cores", count)?, object.or_default("memory", size)?);
            object.warn_of_unknown_keys();
            Ok(Some(Gpu::Required { cores, memory }))
        }
        _ => Err(field.wrong_type(r#"true, false, "optional" or an object"#)),
    }
}

/// Other tools take a number in quotes too, which is the only way to give one through a variable.
fn count(field: &Field<'_>) -> Result<Option<u64>> {
    const COUNT: &str = "a whole number from 0 up";
    let Json::String(_) = field.raw() else { return field.integer(COUNT).map(Some) };
    let text = field.string()?;
    field.unless_deferred(text.parse().map_err(|_| InvalidValue::new(&text, COUNT, "write digits alone")))
}

fn size(field: &Field<'_>) -> Result<Option<u64>> {
    field.unless_deferred(parse_size(&field.string()?))
}
