//! Image names, normalised as Docker does.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use lbox_base::Hinted;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

pub(crate) const DOCKER_HUB: &str = "docker.io";
const MAX_NAME: usize = 255;
const MAX_TAG: usize = 128;

/// A full image name: `debian` is `docker.io/library/debian:latest`. Every part is plain ASCII.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Reference {
    registry: String,
    repository: String,
    tag: Option<String>,
    digest: Option<Digest>,
}

#[derive(Debug, thiserror::Error)]
#[error("`{text:.300}` is not an image name: {reason}")]
pub struct InvalidReference {
    text: String,
    reason: &'static str,
}

impl Hinted for InvalidReference {
    fn hint(&self) -> Option<String> {
        Some("write it as [REGISTRY/]NAME[:TAG][@sha256:DIGEST], such as debian:13".into())
    }
}

impl Reference {
    /// The host, with its port if it has one.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    pub fn repository(&self) -> &str {
        &self.repository
    }

    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    pub fn digest(&self) -> Option<&Digest> {
        self.digest.as_ref()
    }

    /// The name as people write it, without `docker.io/library/`. It parses back to the same value.
    pub fn short(&self) -> String {
        let full = self.to_string();
        let shorter =
            ["docker.io/library/", "docker.io/"].iter().filter_map(|start| full.strip_prefix(start));
        let mut same = shorter.filter(|short| short.parse().is_ok_and(|parsed: Self| parsed == *self));
        same.next().unwrap_or(&full).to_owned()
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains("://") {
            return Err("it has no place for a scheme such as https://");
        }
        let (rest, digest) = match text.split_once('@') {
            Some((rest, digest)) => {
                (rest, Some(Digest::parse(digest).ok_or("a digest is sha256: and 64 hexadecimal digits")?))
            }
            None => (text, None),
        };
        let (name, tag) = match rest.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (rest, digest.is_none().then_some("latest")),
        };
        let (registry, path) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (DOCKER_HUB, name),
        };
        if !is_host(registry) {
            return Err("the registry is not a host name with an optional port");
        }
        let registry = canonical_host(registry);
        let official = registry == DOCKER_HUB && !path.contains('/');
        let repository = if official { format!("library/{path}") } else { path.to_owned() };
        // The full name counts, since that is what is stored and read again.
        if registry.len() + 1 + repository.len() > MAX_NAME || !is_repository(path) {
            return Err("a name is up to 255 lower-case letters and digits, joined by . _ - or /");
        }
        if !tag.is_none_or(is_tag) {
            return Err("a tag is up to 128 letters, digits and . _ -");
        }
        Ok(Self { registry, repository, tag: tag.map(str::to_owned), digest })
    }
}

/// Folds case and Docker Hub's other names.
pub(crate) fn canonical_host(host: &str) -> String {
    match host.to_ascii_lowercase().as_str() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        other => other.to_owned(),
    }
}

/// Splits `host:port`, leaving the brackets on an IPv6 address.
pub(crate) fn split_port(host: &str) -> (&str, Option<&str>) {
    match host.rsplit_once(':') {
        Some((name, port)) if !port.ends_with(']') => (name, Some(port)),
        _ => (host, None),
    }
}

pub(crate) fn is_host(host: &str) -> bool {
    let (name, port) = split_port(host);
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let is_port = |port: &str| !port.starts_with('+') && port.parse::<u16>().is_ok();
    let named = match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => name.split('.').all(is_label),
    };
    named && port.is_none_or(is_port)
}

pub(crate) fn is_repository(path: &str) -> bool {
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_joint = |joint: &str| matches!(joint, "." | "_" | "__") || joint.bytes().all(|byte| byte == b'-');
    path.split('/')
        .all(|part| part.starts_with(is_word) && part.ends_with(is_word) && part.split(is_word).all(is_joint))
}

fn is_tag(tag: &str) -> bool {
    (1..=MAX_TAG).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

impl FromStr for Reference {
    type Err = InvalidReference;

    fn from_str(text: &str) -> Result<Self, InvalidReference> {
        Self::parse(text).map_err(|reason| InvalidReference { text: text.to_owned(), reason })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(out, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(out, "@{digest}"))
    }
}

impl TryFrom<String> for Reference {
    type Error = InvalidReference;

    fn try_from(text: String) -> Result<Self, InvalidReference> {
        text.parse()
    }
}

impl From<Reference> for String {
    fn from(reference: Reference) -> Self {
        reference.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn names_are_normalised() {
        let pinned = format!("debian@{}", Digest::of(b""));
        for (text, full, short) in [
            ("debian", "docker.io/library/debian:latest", "debian:latest"),
            ("index.docker.io/me/app:1.0", "docker.io/me/app:1.0", "me/app:1.0"),
            ("docker.io/a.b/c", "docker.io/a.b/c:latest", "docker.io/a.b/c:latest"),
            ("localhost:5000/base", "localhost:5000/base:latest", "localhost:5000/base:latest"),
            ("localhost:5000", "docker.io/library/localhost:5000", "localhost:5000"),
            ("[::1]:5000/a__b--c:V_1", "[::1]:5000/a__b--c:V_1", "[::1]:5000/a__b--c:V_1"),
            (&pinned, &format!("docker.io/library/{pinned}"), &pinned),
        ] {
            let reference: Reference = text.parse().unwrap();
            assert_eq!((reference.to_string().as_str(), reference.short().as_str()), (full, short));
        }
    }

    #[test]
    fn bad_names_are_refused() {
        for text in
            ["", "Debian", "a b", "a:", "a/../b", "a//b", "a@sha256:12", "http://h/a", "h:x/a", "a:-b", "é"]
        {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_limit_is_on_the_full_name() {
        let longest = "a".repeat(MAX_NAME - "docker.io/library/".len());
        assert!(longest.parse::<Reference>().unwrap().to_string().parse::<Reference>().is_ok());
        assert!(format!("{longest}a").parse::<Reference>().is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn what_parses_survives_both_spellings(text in "(docker.io/)?(library/)?[a-cA1.:/_é-]{0,8}") {
            if let Ok(reference) = text.parse::<Reference>() {
                prop_assert_eq!(&reference.to_string().parse::<Reference>()?, &reference);
                prop_assert_eq!(&reference.short().parse::<Reference>()?, &reference);
            }
        }
    }
}
