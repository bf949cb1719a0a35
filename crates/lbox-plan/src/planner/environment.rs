//! Who runs in the box, and with which variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use devcontainer_schema::{UserEnvProbe, expand_remote_env};
use lbox_base::Result;
use serde_json::json;

use super::ledger::{Ledger, Phase, is_harmless};
use super::options::Options;
use super::wishes::Wishes;
use crate::error::Error;
use crate::exposure::AGENT_VARIABLE;
use crate::host_path::{Resolved, expand_home};
use crate::{Env, EnvProbe, Grant, ImageFacts, Project, Service, Source, env_file, values};

const MAX_ENV_FILES: usize = 16;

type RemoteEnv = BTreeMap<String, Option<String>>;

/// The container's variables and the remote user's.
pub(super) fn variables(
    wishes: &Wishes<'_>,
    writable: &[PathBuf],
    ledger: &Ledger<'_>,
) -> Result<(Env, RemoteEnv)> {
    let mut container = container_env(wishes, writable, ledger)?;
    let mut personal = RemoteEnv::new();
    if !ledger.host.settings.env.is_empty() {
        let templates =
            wishes.personal(&json!({ "remoteEnv": ledger.host.settings.env }), ledger)?.remote_env;
        personal = expand_remote_env(&templates, &container).map_err(Error::from)?;
    }
    container.extend(personal.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?))));

    let mut remote = expand_remote_env(&wishes.merged.remote_env, &container).map_err(Error::from)?;
    remote.extend(secrets(wishes, ledger));
    // The user's value wins, unless the team's was built on it, as a longer PATH is.
    for (name, value) in personal {
        let template = wishes.merged.remote_env.get(&name).and_then(Option::as_ref);
        if !template
            .is_some_and(|template| template.to_string().contains(&format!("${{containerEnv:{name}}}")))
        {
            remote.insert(name, value);
        }
    }

    for (name, secret) in &ledger.host.secrets {
        container.insert(name.clone(), secret.placeholder.clone());
        remote.insert(name.clone(), Some(secret.placeholder.clone()));
    }

    // A project's own value is kept: it names the place where it mounts the agent, or one that it runs.
    let agent = Service::Agent.socket();
    if wishes.services(ledger).contains(&Service::Agent) {
        container.entry(AGENT_VARIABLE.into()).or_insert(agent);
    } else {
        container.retain(|_, value| *value != agent);
        remote.retain(|_, value| value.as_ref() != Some(&agent));
    }

    let mut remote_values = remote.iter().map(|(name, value)| (name, value.as_deref().unwrap_or_default()));
    remote_values.try_for_each(|(name, value)| check(name, value))?;
    container.iter().try_for_each(|(name, value)| check(name, value))?;
    Ok((container, remote))
}

/// A Compose service beside the dev container gets none of the user's own variables.
pub(super) fn of_sibling(image: &ImageFacts, options: &Options) -> Result<Env, Error> {
    let env = from_pairs(image.env.iter().chain(&options.env));
    env.iter().try_for_each(|(name, value)| check(name, value))?;
    Ok(env)
}

fn from_pairs<'a>(pairs: impl IntoIterator<Item = &'a String>) -> Env {
    let pairs = pairs.into_iter().filter_map(|pair| pair.split_once('='));
    pairs.filter(|(name, _)| !name.is_empty()).map(|(name, value)| (name.into(), value.into())).collect()
}

fn check(name: &str, value: &str) -> Result<(), Error> {
    values::variable_name(name)?;
    if value.contains('\0') {
        return Err(Error::invalid("variable", name, "its value without a NUL character"));
    }
    Ok(())
}

/// As under Docker, from the weakest: the image, env files, `containerEnv`, `-e`.
fn container_env(wishes: &Wishes<'_>, writable: &[PathBuf], ledger: &Ledger<'_>) -> Result<Env, Error> {
    let mut env = from_pairs(&wishes.image.env);
    let mut set = |name: &str, value: Option<String>| env.extend(value.map(|value| (name.into(), value)));

    if wishes.options.env_files.len() > MAX_ENV_FILES {
        return Err(Error::TooMany { what: "env files", limit: MAX_ENV_FILES });
    }
    for path in &wishes.options.env_files {
        let path = wishes.project.folder.join(expand_home(Path::new(path), &ledger.host.home));
        let text = read_env_file(&path, wishes.project, writable, ledger)?;
        for (name, value) in env_file::parse(&text, &path)? {
            if value.is_some_and(env_file::may_surprise) {
                let kept = "keeps its quotes, comment and trailing spaces, as under Docker";
                ledger.notice(format!("{}: the value of {name} {kept}", path.display()));
            }
            set(name, value.map(Into::into).or_else(|| named_by_file(name, &path, wishes, ledger)));
        }
    }
    wishes.merged.container_env.iter().for_each(|(name, value)| set(name, Some(value.clone())));
    for pair in &wishes.options.env {
        match pair.split_once('=') {
            Some((name, value)) => set(name, Some(value.into())),
            None => set(pair, ledger.variable(pair, Source::File)),
        }
    }
    Ok(env)
}

/// The box may be able to edit the file, so a name that is new since the box was made asks for nothing.
fn named_by_file(name: &str, file: &Path, wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Option<String> {
    if !is_harmless(name) && wishes.project.env_file_names.as_ref().is_some_and(|known| !known.contains(name))
    {
        ledger.notice(format!(
            "{} now asks for your variable {name}; that is ignored until `lbox rebuild`",
            file.display()
        ));
        return None;
    }
    ledger.env_file_variable(name, file)
}

/// Empty if the file is hidden or not granted, or may yet be made by `initializeCommand`.
fn read_env_file(
    path: &Path,
    project: &Project,
    writable: &[PathBuf],
    ledger: &Ledger<'_>,
) -> Result<String, Error> {
    let file = Resolved::new(path)?;
    file.refuse_links_under(writable, ledger.host)?;
    if ledger.withholds(&file.path, project) {
        return Ok(String::new());
    }
    if !file.path.starts_with(&project.folder)
        && !ledger.granted(Grant::EnvFile { path: file.path.clone() }, Source::File)
    {
        return Ok(String::new());
    }
    match (file.exists()?, ledger.phase) {
        (true, _) => file.read_text(env_file::MAX_SIZE),
        (false, Phase::Survey) => Ok(String::new()),
        (false, Phase::Start) => Err(Error::MissingEnvFile(file.path)),
    }
}

fn secrets(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> RemoteEnv {
    let mut given = RemoteEnv::new();
    for (name, secret) in &wishes.config.secrets {
        if ledger.host.settings.env.contains_key(name) || ledger.host.secrets.contains_key(name) {
            continue;
        }
        let advice = format!("`lbox secret add {name} --host HOST` lets the box use it without holding it");
        if let Some(value) = ledger.variable(name, Source::File) {
            given.insert(name.clone(), Some(value));
            ledger.notice(format!("the box gets the value of your {name}; {advice}"));
        } else if ledger.host.variable(name).is_none() {
            let about = [&secret.description, &secret.documentation_url].into_iter().flatten();
            let about: String = about.map(|text| format!(" ({text})")).collect();
            ledger.notice(format!(
                "the project recommends the secret {name}, which is not set on this computer{about}; {advice}"
            ));
        }
    }
    given
}

/// The container's user and the remote user.
pub(super) fn users(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> (String, String) {
    let usable = |user: &&String| {
        let name = user.split(':').next().unwrap_or_default();
        let is_portable = name == "root" || name.parse::<u32>().is_ok();
        if wishes.project.uses_host_image() && !name.is_empty() && !is_portable {
            ledger.notice(format!("the host image has no user {name}, so the box uses its own"));
            return false;
        }
        !name.is_empty()
    };
    let container = [&wishes.options.user, &wishes.merged.container_user].into_iter().flatten().find(usable);
    let container =
        container.or(Some(&wishes.image.user).filter(|user| !user.is_empty())).map_or("root", String::as_str);
    let remote = wishes.merged.remote_user.as_ref().filter(usable).map_or(container, String::as_str);
    (container.into(), remote.into())
}

pub(super) fn probe(wishes: &Wishes<'_>) -> EnvProbe {
    match wishes.merged.user_env_probe {
        Some(UserEnvProbe::None) => EnvProbe::None,
        Some(UserEnvProbe::LoginShell) => EnvProbe::Login,
        Some(UserEnvProbe::InteractiveShell) => EnvProbe::Interactive,
        Some(UserEnvProbe::LoginInteractiveShell) | None => EnvProbe::LoginInteractive,
    }
}
