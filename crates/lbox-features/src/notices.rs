//! What a user should hear of that does not stop a build.

use crate::graph::{Graph, Node};

pub(crate) fn of(graph: &Graph) -> Vec<String> {
    let engines = graph.engines.iter().map(|id| {
        format!(
            "the Feature {id} is not installed: the box's own engine and its docker command stand in for it"
        )
    });
    engines.chain(graph.nodes.iter().flat_map(of_node)).collect()
}

fn of_node(Node { id, options, package, .. }: &Node) -> Vec<String> {
    let manifest = &package.manifest;
    let mut notices = Vec::new();
    if manifest.deprecated {
        notices.push(format!("the Feature {id} is deprecated"));
    }
    if let (Some(current), Some((collection, name))) =
        (&manifest.current_id, package.location.collection_and_name())
        && current != name
    {
        notices.push(format!("the Feature {id} is now called {collection}/{current}"));
    }
    // A value may come from a host variable, so none is shown.
    for (name, value) in options {
        match manifest.options.get(name) {
            None => notices.push(format!("the Feature {id} does not list the option `{name}`")),
            Some(option) if !option.choices.is_empty() && !option.choices.contains(value) => {
                let choices = option.choices.join("`, `");
                notices.push(format!("the Feature {id} expects `{name}` to be one of `{choices}`"));
            }
            Some(_) => {}
        }
    }
    notices
}
