//! Mirrors, renames and blocks from Podman's `registries.conf`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;

use super::{Environment, Location};
use crate::Reference;
use crate::error::{Error, Result};
use crate::reference::split_port;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    registry: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Rule {
    prefix: String,
    location: String,
    insecure: bool,
    blocked: bool,
    mirror_by_digest_only: bool,
    mirror: Vec<Mirror>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Mirror {
    location: String,
    insecure: bool,
    pull_from_mirror: String,
}

/// The places to try in order, ending with the registry itself. The longest prefix decides.
pub(super) fn locations(reference: &Reference, environment: &Environment) -> Result<Vec<Location>> {
    let name = format!("{}/{}", reference.registry(), reference.repository());
    let mut best: Option<(Rule, PathBuf)> = None;
    for path in files(environment) {
        for rule in read(&path)?.registry.into_iter().filter(|rule| rule.matched(&name).is_some()) {
            if best.as_ref().is_none_or(|(best, _)| rule.prefix().len() > best.prefix().len()) {
                best = Some((rule, path.clone()));
            }
        }
    }
    match best {
        Some((rule, path)) if rule.blocked => Err(Error::Blocked(path)),
        Some((rule, _)) => Ok(rule.locations(&name, reference.digest().is_some())),
        None => Ok(vec![Location { name, plain_http: false }]),
    }
}

/// Strongest first: the user's before the system's, and later drop-ins before the main file.
fn files(environment: &Environment) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for dir in [&environment.config_home(), &environment.etc] {
        let entries = fs::read_dir(dir.join("containers/registries.conf.d")).into_iter().flatten().flatten();
        let mut drop_ins: Vec<_> = entries.map(|entry| entry.path()).collect();
        drop_ins.retain(|path| path.extension().is_some_and(|extension| extension == "conf"));
        drop_ins.sort();
        files.extend(drop_ins.into_iter().rev());
        files.push(dir.join("containers/registries.conf"));
    }
    files
}

fn read(path: &Path) -> Result<File> {
    let malformed = |cause| Error::Settings { path: path.to_owned(), cause };
    match fs::read_to_string(path) {
        Ok(text) => toml::from_str(&text).map_err(|error| malformed(error.message().to_owned())),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(File::default())
        }
        Err(error) => Err(malformed(error.to_string())),
    }
}

impl Rule {
    fn prefix(&self) -> &str {
        if self.prefix.is_empty() { &self.location } else { &self.prefix }.trim_end_matches('/')
    }

    /// Splits `name` into the part that the prefix covers and the rest.
    fn matched<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        if let Some(domain) = self.prefix().strip_prefix('*') {
            let (host, rest) = name.split_at(name.find('/')?);
            return split_port(host).0.ends_with(domain).then_some((host, rest));
        }
        let rest =
            name.strip_prefix(self.prefix()).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some(name.split_at(name.len() - rest.len()))
    }

    fn locations(&self, name: &str, by_digest: bool) -> Vec<Location> {
        let (covered, rest) = self.matched(name).unwrap_or((name, ""));
        let at = |location: &str, plain_http| {
            let start = if location.is_empty() { covered } else { location.trim_end_matches('/') };
            Location { name: format!("{start}{rest}"), plain_http }
        };
        let usable = self.mirror.iter().filter(|mirror| match mirror.pull_from_mirror.as_str() {
            "digest-only" => by_digest,
            "tag-only" => !by_digest,
            _ => by_digest || !self.mirror_by_digest_only,
        });
        let mirrors = usable.map(|mirror| at(&mirror.location, mirror.insecure));
        mirrors.chain([at(&self.location, self.insecure)]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYSTEM: &str = r#"
        unqualified-search-registries = ["elsewhere.test"]
        [[registry]]
        location = "docker.io"
        mirror = [{ location = "system.test" }]
        [[registry]]
        prefix = "old.test/team"
        location = "new.test/moved"
        [[registry]]
        prefix = "*.wild.test"
        mirror = [{ location = "cache.test/wild" }]
        [[registry]]
        location = "bad.test"
        blocked = true
    "#;
    const USER: &str = r#"
        [[registry]]
        location = "docker.io"
        mirror = [{ location = "user.test/hub" }, { location = "pins.test", pull-from-mirror = "digest-only" }]
    "#;

    #[test]
    fn the_longest_prefix_and_then_the_user_decides() {
        let dir = tempfile::tempdir().unwrap();
        for (folder, text) in [("etc/containers", SYSTEM), (".config/containers", USER)] {
            fs::create_dir_all(dir.path().join(folder)).unwrap();
            fs::write(dir.path().join(folder).join("registries.conf"), text).unwrap();
        }
        let environment =
            Environment { home: dir.path().into(), etc: dir.path().join("etc"), variables: [].into() };
        let find = |image: &str| locations(&image.parse().unwrap(), &environment);
        let names = |image| find(image).unwrap().into_iter().map(|place| place.name).collect::<Vec<_>>();

        assert_eq!(names("debian"), ["user.test/hub/library/debian", "docker.io/library/debian"]);
        assert_eq!(names("old.test/team/app"), ["new.test/moved/app"]);
        assert_eq!(names("old.test/teammate"), ["old.test/teammate"]);
        assert_eq!(names("a.wild.test/app"), ["cache.test/wild/app", "a.wild.test/app"]);
        assert!(matches!(find("bad.test/app"), Err(Error::Blocked(_))));
    }
}
