//! What a Feature's id stands for. Only parsing: no I/O.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use devcontainer_schema::Feature;
use lbox_base::Result;
use lbox_image::Reference;

use crate::error::Error;

const OFFICIAL: &str = "ghcr.io/devcontainers/features";
/// Bare names from before Features had registries.
const MOVED: &str = "aws-cli azure-cli desktop-lite docker-from-docker docker-in-docker dotnet git git-lfs \
    github-cli java kubectl-helm-minikube node powershell python ruby rust sshd terraform";
const RENAMED: [(&str, &str); 2] = [("common", "common-utils"), ("golang", "go")];
/// Bare names that became an option of another Feature.
const ABSORBED: [(&str, &str, &str); 3] = [
    ("gradle", "java", "installGradle"),
    ("maven", "java", "installMaven"),
    ("jupyterlab", "python", "installJupyterlab"),
];
const ENGINES: [&str; 3] = ["docker-in-docker", "docker-outside-of-docker", "docker-from-docker"];

#[derive(Debug, Clone, PartialEq)]
pub enum Location {
    Remote(Remote),
    /// From the folder of `devcontainer.json`.
    Folder(PathBuf),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Remote {
    Registry(Reference),
    Tarball(String),
}

impl fmt::Display for Remote {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(reference) => reference.fmt(out),
            Self::Tarball(url) => url.fmt(out),
        }
    }
}

impl Location {
    pub fn parse(id: &str) -> Result<Self> {
        if id.starts_with("./") || id.starts_with("../") {
            return Ok(Self::Folder(tidy(Path::new(id))));
        }
        if id.starts_with('/') {
            return Err(Error::LeavesProject(id.into()).into());
        }
        if let Some((scheme, _)) = id.split_once("://") {
            return if scheme == "https" {
                Ok(Self::Remote(Remote::Tarball(id.to_owned())))
            } else {
                Err(Error::NotHttps.into())
            };
        }
        match id.split_once('/') {
            None => Self::parse(&format!("{OFFICIAL}/{}:1", official_name(id).ok_or(Error::UnknownId)?)),
            Some((host, _)) if host == "localhost" || host.contains(['.', ':']) => {
                Ok(Self::Remote(Remote::Registry(id.to_ascii_lowercase().parse()?)))
            }
            Some(_) => Ok(Self::Remote(Remote::Tarball(release_url(id).ok_or(Error::UnknownId)?))),
        }
    }

    /// For a Feature in a registry: its collection, as `REGISTRY/NAMESPACE`, and its name there.
    pub fn collection_and_name(&self) -> Option<(String, &str)> {
        let Self::Remote(Remote::Registry(reference)) = self else { return None };
        Some(match reference.repository().rsplit_once('/') {
            Some((namespace, name)) => (format!("{}/{namespace}", reference.registry()), name),
            None => (reference.registry().to_owned(), reference.repository()),
        })
    }

    /// Whether it brings Docker, which every box has already.
    pub fn is_engine(&self) -> bool {
        self.collection_and_name().is_some_and(|(_, name)| ENGINES.contains(&name))
    }
}

fn official_name(bare: &str) -> Option<&str> {
    let renamed = RENAMED.iter().find(|(old, _)| *old == bare).map(|(_, new)| *new);
    renamed.or_else(|| MOVED.split_whitespace().find(|name| *name == bare))
}

/// The old form `OWNER/REPOSITORY/NAME[@TAG]` names a file of a GitHub release.
fn release_url(id: &str) -> Option<String> {
    let (path, tag) = id.split_once('@').unwrap_or((id, "latest"));
    let [owner, repository, name] = path.split('/').collect::<Vec<_>>()[..] else { return None };
    let is_plain = |part: &&str| {
        part.starts_with(|first| first != '.')
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
    };
    let release = if tag == "latest" { "latest/download".to_owned() } else { format!("download/{tag}") };
    [owner, repository, name, tag]
        .iter()
        .all(is_plain)
        .then(|| format!("https://github.com/{owner}/{repository}/releases/{release}/{name}.tgz"))
}

/// Drops `.`, and each `..` together with the name before it.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => drop(tidy.pop()),
            _ => tidy.push(part),
        }
    }
    tidy
}

/// Turns `maven` and its kin into options of the Feature that took them over.
pub(crate) fn absorb_legacy(features: &[Feature]) -> Vec<Feature> {
    let mut features = features.to_vec();
    for (old, heir, option) in ABSORBED {
        let Some(index) = features.iter().position(|feature| feature.id == old) else { continue };
        features.remove(index);
        let is_heir = |feature: &Feature| {
            Location::parse(&feature.id)
                .is_ok_and(|location| location.collection_and_name() == Some((OFFICIAL.to_owned(), heir)))
        };
        let index = features.iter().position(is_heir).unwrap_or_else(|| {
            features.push(Feature { id: format!("{OFFICIAL}/{heir}:1"), ..Feature::default() });
            features.len() - 1
        });
        features[index].options.insert(option.to_owned(), "true".to_owned());
    }
    features
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_every_age_are_understood() {
        let registry = |text: &str| Location::Remote(Remote::Registry(text.parse().unwrap()));
        let tarball = |url: &str| Location::Remote(Remote::Tarball(url.to_owned()));
        for (id, location) in [
            ("golang", registry("ghcr.io/devcontainers/features/go:1")),
            ("github-cli", registry("ghcr.io/devcontainers/features/github-cli:1")),
            ("Example.com/Team/Tool", registry("example.com/team/tool:latest")),
            ("team/tools/one@v1.2", tarball("https://github.com/team/tools/releases/download/v1.2/one.tgz")),
            ("team/tools/one", tarball("https://github.com/team/tools/releases/latest/download/one.tgz")),
            ("./a/../b/", Location::Folder("b".into())),
            ("../../b", Location::Folder("../../b".into())),
        ] {
            assert_eq!(Location::parse(id), Ok(location), "{id}");
        }
        for id in ["", "fish", "a/b", "a/../c", "a/b/c@../d", "/etc", "http://example.com/a.tgz", "file:///a"]
        {
            assert!(Location::parse(id).unwrap_err().hint.is_some(), "{id}");
        }
    }

    #[test]
    fn maven_and_its_kin_become_options() {
        let named = |id: &str| Feature { id: id.to_owned(), ..Feature::default() };
        let features = absorb_legacy(&["maven", "java", "gradle", "jupyterlab"].map(named));
        let found: Vec<_> = features.iter().map(|feature| (&*feature.id, feature.options.len())).collect();
        assert_eq!(found, [("java", 2), ("ghcr.io/devcontainers/features/python:1", 1)]);
    }
}
