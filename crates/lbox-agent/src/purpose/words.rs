//! A purpose in words. Whatever the box chose is quoted.

use super::git::Object;
use super::{Host, Kind, Purpose};
use crate::ask::{Fact, plain, quoted};

const UNVERIFIED: &str = "destination unverified";

impl Purpose {
    /// Follows "wants to".
    pub fn action(&self) -> String {
        match &self.kind {
            Kind::Git(Object::Commit { .. }) => "sign a git commit".into(),
            Kind::Git(Object::Tag { .. }) => "sign a git tag".into(),
            Kind::Git(Object::Push { .. }) => "sign a git push certificate".into(),
            Kind::Signature { namespace } if namespace == "git" => "sign for git (content unknown)".into(),
            Kind::Signature { .. } => "sign a file or message (content unknown)".into(),
            Kind::Login { host: Some(Host { name: Some(name), .. }), .. } => {
                format!("log in to {}", plain(name))
            }
            Kind::Login { .. } => format!("log in over SSH ({UNVERIFIED})"),
            Kind::Unrecognised { .. } => "sign unrecognised data".into(),
        }
    }

    pub fn facts(&self) -> Vec<Fact> {
        let said = |label, text: &str| Fact::new(label, quoted(text));
        let mut facts = match &self.kind {
            Kind::Git(Object::Commit { subject, author }) => {
                vec![said("Subject", subject), said("Author", author)]
            }
            Kind::Git(Object::Tag { name, subject, tagger }) => {
                vec![said("Tag", name), said("Subject", subject), said("Tagger", tagger)]
            }
            Kind::Git(Object::Push { remote, refs }) => {
                let updates = format!("{} in all: {}", refs.len(), quoted(&refs.join(" ")));
                vec![said("Remote", remote), Fact::new("Refs", updates)]
            }
            Kind::Signature { namespace } if namespace == "git" => {
                vec![Fact::warning("this could be any commit or tag")]
            }
            Kind::Signature { namespace } => vec![said("Namespace", namespace)],
            Kind::Login { user, host, is_host_bound } => {
                [said("User", user)].into_iter().chain(destination(host.as_ref(), *is_host_bound)).collect()
            }
            Kind::Unrecognised { bytes } => {
                vec![Fact::warning(format!("these {bytes} bytes are neither a login nor an SSH signature"))]
            }
        };
        facts.extend(self.forwarding().map(|route| Fact::warning(format!("the request was {route}"))));
        facts
    }

    /// One line, for the records.
    pub fn summary(&self) -> String {
        let detail = match &self.kind {
            Kind::Git(Object::Commit { subject, author }) => {
                format!(" {} by {}", quoted(subject), quoted(author))
            }
            Kind::Git(Object::Tag { name, tagger, .. }) => format!(" {} by {}", quoted(name), quoted(tagger)),
            Kind::Git(Object::Push { remote, refs }) => {
                format!(" for {} at {}", quoted(&refs.join(" ")), quoted(remote))
            }
            Kind::Signature { namespace } if namespace == "git" => String::new(),
            Kind::Signature { namespace } => format!(" in namespace {}", quoted(namespace)),
            Kind::Login { user, .. } => format!(" as {}", quoted(user)),
            Kind::Unrecognised { bytes } => format!(" ({bytes} bytes)"),
        };
        let route = self.forwarding().map(|route| format!(", {route}")).unwrap_or_default();
        format!("{}{detail}{route}", self.action())
    }

    /// What a timed approval of [`Purpose::scope`] lets through.
    pub fn scope_in_words(&self) -> String {
        match &self.kind {
            Kind::Git(Object::Commit { .. }) => "git commits".into(),
            Kind::Git(Object::Tag { .. }) => "git tags".into(),
            Kind::Git(Object::Push { .. }) => "push certificates for this remote".into(),
            Kind::Signature { namespace } if namespace == "git" => "any content signed for git".into(),
            Kind::Signature { .. } => "any content in this namespace".into(),
            Kind::Login { .. } => "logins as this user to this host".into(),
            Kind::Unrecognised { .. } => "nothing".into(),
        }
    }

    fn forwarding(&self) -> Option<String> {
        let name = |hop: &Host| plain(hop.name.as_ref().unwrap_or(&hop.fingerprint));
        match &self.through[..] {
            [] => None,
            [only] => Some(format!("forwarded through {}", name(only))),
            [first, rest @ ..] => Some(format!("forwarded through {} and {} more", name(first), rest.len())),
        }
    }
}

fn destination(host: Option<&Host>, is_host_bound: bool) -> Vec<Fact> {
    let Some(Host { fingerprint, name }) = host else {
        return vec![Fact::warning("this could be a login to any server")];
    };
    let unknown = name.is_none().then(|| Fact::warning("your known_hosts has no name for this host key"));
    // No warning, since this is all that many forges offer.
    let unbound = (!is_host_bound).then(|| Fact::new("", "(the signature itself names no host)"));
    [Fact::new("Host key", fingerprint)].into_iter().chain(unbound).chain(unknown).collect()
}
