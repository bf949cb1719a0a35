//! A project's Compose files, loaded, and the services in them that run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use devcontainer_schema::{Compose, Config, Container};
use lbox_base::Result;
use lbox_compose::model::{EnvFile, Service};
use lbox_compose::{Model, Reader as _, clean};

use super::reader::{Found, Reader};
use crate::error::Error;
use crate::host_path::expand_home;
use crate::planner::image::ungranted;
use crate::planner::ledger::{Ledger, Phase};
use crate::project::copies::Age;
use crate::{Project, env_file};

/// Each has an init, and most a network namespace.
const MAX_SERVICES: usize = 64;
/// What Compose looks for when no file is named, in its order.
const USUAL_NAMES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];

type Pairs = Vec<(String, Option<String>)>;

pub(in crate::planner) struct Stack {
    pub model: Model,
    /// The dev container's service.
    pub own: Service,
    /// The other services that run, each after those that it depends on.
    pub siblings: Vec<Service>,
    project: Project,
    /// The `.env` beside the first file.
    dotenv: Pairs,
}

impl Stack {
    /// `None` without Compose, or with `--image` in its place. In a survey, also while the files wait for
    /// a grant or for `initializeCommand`.
    pub fn load(project: &Project, ledger: &Ledger<'_>) -> Result<Option<Self>> {
        let parsed = project.parse()?;
        let variable = |name: &str, property: &str| match property {
            "dockerComposeFile" | "service" | "runServices" if project.image.is_none() => {
                ledger.compose_variable(name)
            }
            _ => ungranted(name, property, ledger.host),
        };
        let config = parsed.resolve(&variable)?.config;
        let (Container::Compose(wanted), None) = (&config.container, &project.image) else { return Ok(None) };
        let reader = Reader::new(project, ledger);
        match (Self::read(project, wanted, &reader, ledger), reader.withheld(), ledger.phase) {
            (Ok(stack), ..) => Ok(Some(stack)),
            (Err(_), Some(_), Phase::Survey) => Ok(None),
            (Err(_), None, Phase::Survey) if may_yet_be_written(project, &config) => Ok(None),
            (Err(_), Some(path), Phase::Start) if !path.ends_with(".env") => {
                Err(Error::ComposeFileNotGranted(path).into())
            }
            (Err(report), ..) => Err(report),
        }
    }

    fn read(project: &Project, wanted: &Compose, reader: &Reader<'_>, ledger: &Ledger<'_>) -> Result<Self> {
        let files = files(project, wanted, reader, ledger)?;
        let model = lbox_compose::load(&files, reader)?;
        let dotenv = dotenv(files[0].parent().unwrap_or(&project.folder), reader)?;
        let own = model.service(&wanted.service)?.clone();
        let mut stack = Self { model, own, siblings: Vec::new(), project: project.clone(), dotenv };

        let profiles = stack.variable("COMPOSE_PROFILES", ledger).unwrap_or_default();
        let profiles: Vec<String> = profiles.split(',').map(|name| name.trim().into()).collect();
        let enabled = stack.model.services.values().filter(|service| service.is_enabled(&profiles));
        let mut names = match &wanted.run_services {
            // The reference CLI passes an empty list on to Compose, which then starts them all.
            Some(names) if !names.is_empty() => names.clone(),
            _ => enabled.map(|service| service.name.clone()).collect(),
        };
        names.push(wanted.service.clone());
        let running = stack.model.select(&names, &profiles)?;
        if running.len() > MAX_SERVICES {
            return Err(Error::TooMany { what: "Compose services", limit: MAX_SERVICES }.into());
        }
        stack.siblings = running.into_iter().filter(|it| it.name != wanted.service).cloned().collect();
        Ok(stack)
    }

    /// The dev container, then its siblings.
    pub fn services(&self) -> impl Iterator<Item = &Service> {
        [&self.own].into_iter().chain(&self.siblings)
    }

    /// What has no effect. A key is named once, with the running services that have it.
    pub fn notices(&self) -> Vec<String> {
        let mut users = BTreeMap::<&str, Vec<&str>>::new();
        for service in self.services() {
            service.unhonoured.iter().for_each(|key| users.entry(key).or_default().push(&service.name));
        }
        let keys = users.into_iter().map(|(key, services)| {
            format!("Compose: `{key}` of {} is ignored: lbox does not support it", services.join(", "))
        });
        self.model.warnings.iter().cloned().chain(keys).collect()
    }

    /// The value for a name that stands alone, as in `environment`: the host's if granted, else `.env`'s.
    pub fn variable(&self, name: &str, ledger: &Ledger<'_>) -> Option<String> {
        Reader::new(&self.project, ledger).variable(name).or_else(|| value_in(&self.dotenv, name))
    }

    /// The variables of one `env_file`, later ones last. Empty if it is not granted, or may yet be made.
    pub fn env_file(&self, file: &EnvFile, ledger: &Ledger<'_>) -> Result<Vec<(String, String)>> {
        let path = &expand_home(&file.path, &ledger.host.home);
        let text = match Reader::new(&self.project, ledger).env_file(path)? {
            Found::Text(text) => text,
            Found::Missing if file.required && ledger.phase == Phase::Start => {
                return Err(Error::MissingEnvFile(path.clone()).into());
            }
            Found::Missing | Found::Withheld => return Ok(Vec::new()),
        };
        let lookup = |name: &str| self.variable(name, ledger);
        let pairs: Pairs = if file.is_raw {
            let pairs = env_file::parse(&text, path)?.into_iter();
            pairs.map(|(name, value)| (name.into(), value.map(Into::into))).collect()
        } else {
            lbox_compose::parse_env(path, &text, lookup)?
        };
        let filled =
            |(name, value): (String, Option<String>)| value.or_else(|| lookup(&name)).map(|it| (name, it));
        Ok(pairs.into_iter().filter_map(filled).collect())
    }
}

/// Whether `initializeCommand` has yet to run, so that a fault in the files may go away.
fn may_yet_be_written(project: &Project, config: &Config) -> bool {
    config.initialize_command.is_some() && project.compose_files.age() == Age::Early
}

/// Never empty. With none named, they are found as Compose would find them in the project's folder.
fn files(
    project: &Project,
    wanted: &Compose,
    reader: &Reader<'_>,
    ledger: &Ledger<'_>,
) -> Result<Vec<PathBuf>> {
    let folder = &project.folder;
    let under = |base: &Path, name: &str| clean(&base.join(expand_home(name.as_ref(), &ledger.host.home)));
    if !wanted.files.is_empty() {
        let beside = project.config.as_ref().and_then(|config| config.path.parent()).unwrap_or(folder);
        return Ok(wanted.files.iter().map(|name| under(beside, name)).collect());
    }
    let list = match reader.variable("COMPOSE_FILE") {
        None => value_in(&dotenv(folder, reader)?, "COMPOSE_FILE"),
        from_host => from_host,
    };
    if let Some(list) = list {
        return Ok(list.split(':').map(|name| under(folder, name)).collect());
    }
    for name in USUAL_NAMES {
        if reader.file(&folder.join(name))?.is_some() {
            let extra = folder.join(name.replace(".y", ".override.y"));
            let extra = reader.file(&extra)?.map(|_| extra);
            return Ok([folder.join(name)].into_iter().chain(extra).collect());
        }
    }
    Ok(vec![folder.join(USUAL_NAMES[0])])
}

fn dotenv(folder: &Path, reader: &Reader<'_>) -> Result<Pairs> {
    let path = folder.join(".env");
    let text = reader.file(&path)?.unwrap_or_default();
    lbox_compose::parse_env(&path, &text, |name| reader.variable(name))
}

fn value_in(pairs: &Pairs, name: &str) -> Option<String> {
    pairs.iter().rev().filter(|(known, _)| known == name).find_map(|(_, value)| value.clone())
}
