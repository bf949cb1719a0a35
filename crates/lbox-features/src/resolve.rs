//! From the ids in a configuration to Features on disk, in order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use devcontainer_schema::Feature;
use lbox_base::Result;
use lbox_image::{Guard, Registries};

use crate::beneath::Beneath;
use crate::cache::Cache;
use crate::graph::{Graph, Node};
use crate::id::{Location, absorb_legacy, tidy};
use crate::lock::{Lock, LockMode};
use crate::package::Package;
use crate::{notices, order};

#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, reason = "it holds a closure")]
pub struct Request<'a> {
    pub features: &'a [Feature],
    /// From the personal settings. They stay out of the lock, and give way to the project's own.
    pub personal: &'a [Feature],
    /// `overrideFeatureInstallOrder`.
    pub override_order: &'a [String],
    /// The absolute path of `devcontainer.json`. The lock lies beside it, and local Features start there.
    pub config_file: &'a Path,
    /// The folder that no local Feature may leave. For a file outside it, that is the file's own folder.
    pub project: &'a Path,
    /// The folder of each local Feature that the user has granted beyond that, by its id.
    pub outside: &'a BTreeMap<String, PathBuf>,
    pub lock: LockMode,
    /// Asks again what each id stands for, unless the lock says so.
    pub refresh: bool,
    /// lbox's cache folder.
    pub cache: &'a Path,
    pub registries: &'a Registries,
    /// Where the registries' credentials are looked up.
    pub home: &'a Path,
    /// Where a tarball may come from. A registry is reached as it is for an image.
    pub guard: Guard<'a>,
}

/// Features in the order of their installation. The default has none.
#[derive(Debug, Clone, Default)]
pub struct Resolved {
    pub(crate) nodes: Vec<Node>,
    /// They quote untrusted text.
    pub notices: Vec<String>,
}

impl Resolved {
    /// Whether there is nothing to install.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// As written.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|node| node.id.as_str())
    }
}

/// Fetches only what the cache lacks. No thread outlives the call.
pub fn resolve(request: &Request<'_>) -> Result<Resolved> {
    let (project, config_file) = split(request);
    let config_folder = config_file.parent().unwrap_or(Path::new(""));
    let lock = Lock::read(&project, config_file, request.lock)?;
    let cache = Cache::new(request);
    let find = |id: &str, location: Location| match &location {
        Location::Folder(path) => {
            if let Some(granted) = request.outside.get(id) {
                return Ok(Package::read(location, None, &Beneath(granted.clone()), Path::new("."))?);
            }
            let folder = tidy(&config_folder.join(path));
            Ok(Package::read(location, None, &project, &folder)?)
        }
        Location::Remote(remote) => cache.find(remote, lock.pin(id)),
    };

    let mut graph = Graph::default();
    graph.extend(&absorb_legacy(request.features), &find)?;
    let first: Vec<_> = request.override_order.iter().filter_map(|id| Location::parse(id).ok()).collect();
    order::sort(&graph.nodes, &first)?;
    let unwritten = lock.settle(&graph)?;

    let mut personal = absorb_legacy(request.personal);
    personal.retain(|feature| !is_in(&graph, &feature.id));
    graph.extend(&personal, &find)?;

    let mut notices = notices::of(&graph);
    notices.extend(unwritten);
    notices.extend(cache.fetcher.into_warnings());
    let is_engine = |id: &str| Location::parse(id).is_ok_and(|location| location.is_engine());
    for id in request.override_order.iter().filter(|id| !is_in(&graph, id) && !is_engine(id)) {
        notices.push(format!("overrideFeatureInstallOrder: {id} is not among the Features"));
    }
    Ok(Resolved { nodes: order::sort(&graph.nodes, &first)?, notices })
}

fn is_in(graph: &Graph, id: &str) -> bool {
    Location::parse(id).is_ok_and(|named| graph.nodes.iter().any(|node| node.package.answers_to(&named)))
}

/// The folder to stay in, and the configuration's path in it.
fn split<'a>(request: &Request<'a>) -> (Beneath, &'a Path) {
    let file = request.config_file;
    let root =
        if file.starts_with(request.project) { request.project } else { file.parent().unwrap_or(file) };
    (Beneath(root.to_owned()), file.strip_prefix(root).unwrap_or(file))
}
