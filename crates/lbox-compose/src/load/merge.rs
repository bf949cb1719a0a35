//! Lays one tree over another, each key by its own rule.

use lbox_base::Result;

use crate::node::Tag;
use crate::{Map, Node, Value};

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// Maps merge by key, lists are joined, and anything else is replaced.
    Deep,
    Replace,
    /// A map, or a list of `KEY=value`.
    Pairs,
    /// A list, or its only item.
    List,
    /// A map to one address or several, or a list of `host=address`.
    Hosts,
    /// A map, or a list of its keys.
    Names,
    Dependencies,
    /// A map, or its `context` alone.
    Build,
    /// Options belong to their driver.
    Logging,
}

fn rule(path: &[&str]) -> Rule {
    match path {
        ["services", _, within @ ..] => match within {
            ["command" | "entrypoint"] | ["healthcheck", "test"] | ["ulimits", _] => Rule::Replace,
            ["environment" | "labels" | "annotations" | "sysctls"]
            | ["build", "args" | "labels" | "additional_contexts" | "ssh"]
            | ["deploy", "labels"] => Rule::Pairs,
            ["dns" | "dns_opt" | "dns_search" | "env_file" | "label_file" | "tmpfs"] => Rule::List,
            ["extra_hosts"] | ["build", "extra_hosts"] => Rule::Hosts,
            ["networks" | "models"] => Rule::Names,
            ["depends_on"] => Rule::Dependencies,
            ["build"] => Rule::Build,
            ["logging"] => Rule::Logging,
            _ => Rule::Deep,
        },
        [_, _, "labels"] => Rule::Pairs,
        _ => Rule::Deep,
    }
}

/// Lays `over` on `base`, both of which lie at `path`.
///
/// A value with a tag takes the place of the base's and keeps its tag, because it also counts against
/// earlier files. [`settle`] ends that.
pub fn merge(base: &mut Node, mut over: Node, path: &[&str]) -> Result<()> {
    let rule = rule(path);
    if over.tag.is_some() || rule == Rule::Replace || (rule == Rule::Logging && drivers_differ(base, &over)) {
        *base = over;
        return Ok(());
    }
    if over.is_null() {
        return Ok(());
    }
    spell_out(base, rule)?;
    spell_out(&mut over, rule)?;
    match (&mut base.value, over.value) {
        (Value::Map(base), Value::Map(over)) if rule == Rule::Pairs => base.extend(over),
        (Value::Map(base), Value::Map(over)) => {
            for (key, value) in over {
                match base.get_mut(&key) {
                    Some(earlier) => merge(earlier, value, &[path, &[&key]].concat())?,
                    None => drop(base.insert(key, value)),
                }
            }
        }
        (Value::List(base), Value::List(over)) => base.extend(over),
        (Value::Map(_) | Value::List(_), _) => {
            let earlier = base.key_place.place();
            let (key, kind, file) = (path.join("."), base.kind(), earlier.path.display());
            let problem = format!("`{key}` is {kind} at {file}:{}, so it must be one here", earlier.line);
            return Err(over
                .key_place
                .error(problem)
                .or_hint("to replace it, write `!override` after the key"));
        }
        (_, value) => *base = Node { value, ..over },
    }
    Ok(())
}

/// Removes what `!reset` marks, and forgets the tags.
pub fn settle(node: &mut Node) {
    node.tag = None;
    match &mut node.value {
        Value::List(items) => items.retain(|item| item.tag != Some(Tag::Reset)),
        Value::Map(map) => map.retain(|_, value| value.tag != Some(Tag::Reset)),
        _ => {}
    }
    node.children_mut().into_iter().for_each(settle);
}

fn drivers_differ(base: &Node, over: &Node) -> bool {
    base.get("driver").zip(over.get("driver")).is_some_and(|(base, over)| base.scalar() != over.scalar())
}

/// Of the forms that a key allows, chooses the one in which it can be merged.
fn spell_out(node: &mut Node, rule: Rule) -> Result<()> {
    node.value = match (rule, &node.value) {
        (Rule::List, Value::Text(_)) => Value::List(vec![node.clone()]),
        (Rule::Build, Value::Text(_)) => Value::Map(Map::from([("context".into(), node.clone())])),
        (Rule::Hosts, Value::Map(hosts)) => Value::List(host_list(hosts)?),
        (Rule::Pairs | Rule::Names | Rule::Dependencies, Value::List(items)) => {
            Value::Map(items.iter().map(|item| entry(item, rule)).collect::<Result<_>>()?)
        }
        _ => return Ok(()),
    };
    Ok(())
}

fn entry(item: &Node, rule: Rule) -> Result<(String, Node)> {
    let text = item.scalar().ok_or_else(|| item.error(format!("this must be text, not {}", item.kind())))?;
    let (key, value) = match (rule, text.split_once('=')) {
        (Rule::Pairs, Some((key, value))) => (key, Value::Text(value.into())),
        (Rule::Dependencies, _) => {
            let condition = ("condition".into(), item.with(Value::Text("service_started".into())));
            (text, Value::Map(Map::from([condition, ("required".into(), item.with(Value::Bool(true)))])))
        }
        _ => (text, Value::Null),
    };
    Ok((key.into(), Node { tag: item.tag, ..item.with(value) }))
}

fn host_list(hosts: &Map) -> Result<Vec<Node>> {
    let mut list = Vec::new();
    for (host, addresses) in hosts {
        addresses.check_host_name(host)?;
        let addresses = match &addresses.value {
            Value::List(several) => several,
            _ => std::slice::from_ref(addresses),
        };
        list.extend(addresses.iter().map(|address| Node {
            tag: address.tag,
            ..address.with(Value::Text(format!("{host}={}", address.scalar().unwrap_or_default())))
        }));
    }
    Ok(list)
}
