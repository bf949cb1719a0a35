//! What a signature is for. Only what the signed bytes prove is believed.

mod binds;
mod git;
mod signed;
#[cfg(test)]
mod tests;
mod words;

pub use binds::Binds;
use git::Object;
use signed::{Login, Signature};

const MAX_RECORDED_REFS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Purpose {
    kind: Kind,
    /// The servers that the agent was forwarded to, any of which may be the one that asks.
    through: Vec<Host>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Kind {
    Git(Object),
    /// Of content that is not known.
    Signature {
        namespace: String,
    },
    Login {
        user: String,
        host: Option<Host>,
        /// Whether the signed data has the host key. If not, only the session-bind vouches for it.
        is_host_bound: bool,
    },
    Unrecognised {
        bytes: usize,
    },
}

/// A server that has proved that it holds a key.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Host {
    fingerprint: String,
    /// From the user's `known_hosts`.
    name: Option<String>,
}

impl Purpose {
    /// `object` is what the client says that `data` is the digest of. `name_of` looks up a host key.
    pub fn of(
        data: &[u8],
        object: Option<&[u8]>,
        binds: &Binds,
        name_of: impl Fn(&[u8]) -> Option<String>,
    ) -> Self {
        let host = |key| Host { fingerprint: lbox_keys::fingerprint(key), name: name_of(key) };
        let kind = if let Ok(signature) = Signature::parse(data) {
            let object = object.filter(|object| signature.namespace == "git" && signature.is_of(object));
            let unknown = || Kind::Signature { namespace: signature.namespace.into() };
            object.and_then(Object::parse).map_or_else(unknown, Kind::Git)
        } else if let Ok(login) = Login::parse(data) {
            let bind = binds.iter().find(|bind| !bind.is_forwarding && bind.session == login.session);
            let key = bind.map(|bind| bind.host_key).filter(|key| login.host_key.is_none_or(|it| it == *key));
            Kind::Login {
                user: login.user.into(),
                host: key.map(host),
                is_host_bound: login.host_key.is_some(),
            }
        } else {
            Kind::Unrecognised { bytes: data.len() }
        };
        let hops = binds.iter().filter(|bind| bind.is_forwarding);
        Self { kind, through: hops.map(|bind| host(bind.host_key)).collect() }
    }

    /// What another request must have in common with this one for a timed approval to cover both.
    /// `None` if too little is known to offer one.
    pub fn scope(&self) -> Option<Vec<String>> {
        let parts: &[&str] = match &self.kind {
            _ if !self.through.is_empty() => return None,
            Kind::Git(Object::Commit { .. }) => &["commit"],
            Kind::Git(Object::Tag { .. }) => &["tag"],
            Kind::Git(Object::Push { remote, .. }) => &["push", remote],
            Kind::Signature { namespace } => &["signature", namespace],
            Kind::Login { user, host: Some(Host { fingerprint, name: Some(_) }), is_host_bound } => {
                &[if *is_host_bound { "host-bound login" } else { "login" }, user, fingerprint]
            }
            Kind::Login { .. } | Kind::Unrecognised { .. } => return None,
        };
        Some(parts.iter().map(|&part| part.into()).collect())
    }

    pub fn for_audit(&self) -> lbox_audit::Purpose {
        use lbox_audit::Purpose as Recorded;
        match self.kind.clone() {
            Kind::Git(Object::Commit { subject, author }) => Recorded::Commit { subject, author },
            Kind::Git(Object::Tag { name, subject, tagger }) => {
                Recorded::Tag { name, subject, author: tagger }
            }
            Kind::Git(Object::Push { remote, refs }) => {
                let ref_count = refs.len();
                Recorded::Push { remote, refs: refs.into_iter().take(MAX_RECORDED_REFS).collect(), ref_count }
            }
            Kind::Signature { namespace } => Recorded::Signature { namespace },
            Kind::Login { user, host, .. } => Recorded::Login {
                user,
                host: host.as_ref().and_then(|host| host.name.clone()),
                host_key_fingerprint: host.map(|host| host.fingerprint),
                forwarded: !self.through.is_empty(),
            },
            Kind::Unrecognised { bytes } => Recorded::Unrecognised { bytes },
        }
    }
}
