//! The specification's installation order: round after round of the Features that wait for no other.

use crate::collation::Collated;
use crate::error::Error;
use crate::graph::Node;
use crate::id::{Location, Remote};

/// `first` is `overrideFeatureInstallOrder`.
pub(crate) fn sort(nodes: &[Node], first: &[Location]) -> Result<Vec<Node>, Error> {
    let needs: Vec<_> = (0..nodes.len()).map(|index| needs(nodes, index)).collect();
    let rank = |index: &usize| {
        first.iter().position(|named| nodes[*index].package.answers_to(named)).unwrap_or(first.len())
    };
    let mut waiting: Vec<_> = (0..nodes.len()).collect();
    let mut sorted = Vec::new();
    while let Some(&any) = waiting.first() {
        let blocker = |index: usize| {
            let unmet = needs[index].iter().find(|choices| choices.iter().all(|one| waiting.contains(one)));
            unmet.and_then(|choices| choices.first().copied())
        };
        let mut round: Vec<_> = waiting.iter().copied().filter(|index| blocker(*index).is_none()).collect();
        let Some(best) = round.iter().map(rank).min() else {
            return Err(Error::Cycle(cycle(any, blocker).map(|index| nodes[index].id.clone()).collect()));
        };
        round.retain(|index| rank(index) == best);
        round.sort_by_cached_key(|index| sort_key(&nodes[*index]));
        waiting.retain(|index| !round.contains(index));
        sorted.extend(round.into_iter().map(|index| nodes[index].clone()));
    }
    Ok(sorted)
}

/// What a Feature waits for. Any one Feature of an inner list will do.
fn needs(nodes: &[Node], index: usize) -> Vec<Vec<usize>> {
    let node = &nodes[index];
    // An `installsAfter` that names nothing in this build has no effect, so it is never fetched.
    let named = node.package.manifest.installs_after.iter().filter_map(|id| Location::parse(id).ok());
    let soft = named.map(|named| {
        (0..nodes.len()).filter(|other| *other != index && nodes[*other].package.answers_to(&named)).collect()
    });
    let all = node.depends_on.iter().map(|hard| vec![*hard]).chain(soft);
    all.filter(|choices| !choices.is_empty()).collect()
}

/// Walks from blocker to blocker until one comes again, and gives the loop with both its ends.
fn cycle(start: usize, blocker: impl Fn(usize) -> Option<usize>) -> impl Iterator<Item = usize> {
    let mut path = vec![start];
    while let Some(next) = path.last().and_then(|last| blocker(*last)) {
        let seen = path.iter().position(|index| *index == next);
        path.push(next);
        if let Some(seen) = seen {
            path.drain(..seen);
            break;
        }
    }
    path.into_iter()
}

fn sort_key(node: &Node) -> impl Ord + use<> {
    let package = &node.package;
    let (collection, name) = package.location.collection_and_name().unwrap_or_default();
    let place = match &package.location {
        Location::Remote(Remote::Registry(reference)) => {
            [&collection, name, reference.tag().unwrap_or_default()].map(Collated::new)
        }
        Location::Remote(Remote::Tarball(url)) => [url, "", ""].map(Collated::new),
        Location::Folder(_) => ["", &package.folder.to_string_lossy(), ""].map(Collated::new),
    };
    let mut options: Vec<_> = Vec::new();
    for (name, value) in &node.options {
        options.extend([Collated::new(name), Collated::new(value)]);
    }
    (place, options.len(), options, package.digest.clone())
}
