//! What makes two steps the same, and which projects may share the result.

use lbox_net::Mode;
use lbox_recipe::{Action, Mount, Network, Remote, Source, Tree};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::context::Wanted;
use crate::run::RunSettings;

/// Raise it when a step would no longer make the same layer.
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    /// From [`of_step`], so the same on every machine. A pushed image carries it for `cacheFrom`.
    pub portable: String,
    /// Names the very layers that the step saw, and not how they came about. So a parent which was built
    /// again does not get the children of the old one, and one that came out as before keeps them.
    pub exact: String,
}

/// Who a step's layer is for. The narrowest comes last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    Everyone,
    /// Without a network, a step can use what others have built, but has nothing to offer them.
    Offline,
    /// It has an input that its key does not show.
    Project,
}

/// Names a step by what it does and by its inputs: the files below it, then each of [`reads`], then each
/// of [`downloads`] that is not [`is_pinned`]. No path, name or time of this machine is in it.
pub fn of_step(action: &Action, inputs: &[String], settings: &RunSettings) -> String {
    let mut action = action.clone();
    let mut hosts = None;
    let forget = |tree: &mut Tree| *tree = Tree::Stage(0);
    match &mut action {
        Action::Run(run) => {
            run.unkeyed_env.clear();
            hosts = Some(&settings.extra_hosts);
            for mount in &mut run.mounts {
                if let Mount::Bind { from, .. } | Mount::Cache { seed: Some((from, _)), .. } = mount {
                    forget(from);
                }
            }
        }
        Action::Copy(copy) => forget(&mut copy.from),
        Action::MakeFolder { .. } => {}
    }
    hash(&(VERSION, std::env::consts::ARCH, action, inputs, hosts))
}

pub fn hash(value: &impl Serialize) -> String {
    hex::encode(Sha256::digest(serde_json::json!(value).to_string()))
}

/// The trees that a step reads, beside the one that it changes.
pub fn reads(action: &Action) -> Vec<(&Tree, Wanted<'_>)> {
    match action {
        Action::Run(run) => run.mounts.iter().filter_map(read_by).collect(),
        Action::Copy(copy) if copy.sources.iter().any(|source| matches!(source, Source::Path { .. })) => {
            vec![(&copy.from, Wanted::Copy(copy))]
        }
        _ => Vec::new(),
    }
}

pub fn read_by(mount: &Mount) -> Option<(&Tree, Wanted<'_>)> {
    match mount {
        Mount::Bind { from, source, .. } | Mount::Cache { seed: Some((from, source)), .. } => {
            Some((from, Wanted::Mount(source)))
        }
        _ => None,
    }
}

pub fn downloads(action: &Action) -> Vec<&Remote> {
    let Action::Copy(copy) = action else { return Vec::new() };
    let remotes = copy.sources.iter().filter_map(|source| match source {
        Source::Remote(remote) => Some(remote),
        _ => None,
    });
    remotes.collect()
}

/// Whether its key is known before it runs.
pub fn is_known_ahead(action: &Action) -> bool {
    downloads(action).into_iter().all(is_pinned)
}

/// Whether its content is known without asking the server.
pub fn is_pinned(remote: &Remote) -> bool {
    match remote {
        Remote::Url { checksum, .. } => checksum.is_some(),
        // A shortened commit id is easily forged.
        Remote::Git { checksum, .. } => checksum.as_ref().is_some_and(|commit| commit.len() >= 40),
    }
}

/// Going by the step alone. What it is built on may narrow this.
pub fn audience(action: &Action, settings: &RunSettings) -> Audience {
    let policy = &settings.policy;
    let by_network = match policy.mode {
        Mode::None => Audience::Offline,
        _ if policy.restricts() => Audience::Project,
        _ if policy.allow.is_empty() && policy.hosts.is_empty() && !policy.host_loopback => {
            Audience::Everyone
        }
        _ => Audience::Project,
    };
    let has_hosts = !settings.extra_hosts.is_empty();
    match action {
        Action::Run(run) => {
            let is_unkeyed = |mount: &Mount| {
                matches!(mount, Mount::Cache { .. } | Mount::Secret { .. } | Mount::Ssh { .. })
            };
            let has_limits = settings.shm_size.is_some() || !settings.ulimits.is_empty();
            if run.mounts.iter().any(is_unkeyed) || !run.unkeyed_env.is_empty() || has_hosts || has_limits {
                Audience::Project
            } else if run.network == Network::None {
                Audience::Everyone
            } else {
                by_network
            }
        }
        _ if downloads(action).is_empty() => Audience::Everyone,
        _ if has_hosts => Audience::Project,
        _ => by_network,
    }
}
