//! In most of a service's lists, a later item replaces an earlier one that is about the same thing.

use std::collections::HashMap;
use std::path::Path;

use super::paths::clean;
use crate::{Node, Value};

/// What an item is about, or `None` if it is malformed, which the model reports.
type Identity = fn(&Node) -> Option<String>;

const LISTS: &[(&[&str], Identity)] = &[
    (&["volumes", "devices"], mount_target),
    (&["ports"], port),
    (&["secrets"], |item| file_target(item, "/run/secrets")),
    (&["configs"], |item| file_target(item, "/")),
    (&["env_file"], |item| text(item.get("path").unwrap_or(item))),
    (&["tmpfs"], |item| item.scalar()?.split(':').next().map(str::to_owned)),
    (&["cap_add", "cap_drop", "security_opt", "group_add", "profiles", "volumes_from"], text),
    (&["dns", "dns_opt", "dns_search", "expose", "extra_hosts", "links"], text),
];

pub fn drop_repeats(service: &mut Node) {
    for (keys, identity) in LISTS {
        for key in *keys {
            keep_last(service.get_mut(key), *identity);
        }
    }
    for network in service.get_mut("networks").map(Node::children_mut).unwrap_or_default() {
        keep_last(network.get_mut("aliases"), text);
    }
}

fn keep_last(list: Option<&mut Node>, identity: Identity) {
    let Some(Value::List(items)) = list.map(|list| &mut list.value) else { return };
    let mut positions = HashMap::new();
    for item in std::mem::take(items) {
        let position = identity(&item).map(|identity| *positions.entry(identity).or_insert(items.len()));
        match position.and_then(|position| items.get_mut(position)) {
            Some(earlier) => *earlier = item,
            None => items.push(item),
        }
    }
}

fn text(item: &Node) -> Option<String> {
    item.scalar().map(str::to_owned)
}

fn field<'a>(item: &'a Node, key: &str) -> Option<&'a str> {
    item.get(key)?.scalar()
}

fn mount_target(item: &Node) -> Option<String> {
    let target = match item.scalar() {
        Some(short) => short.split(':').take(2).last().filter(|target| target.starts_with('/'))?,
        None => field(item, "target")?,
    };
    Some(clean(Path::new(target)).display().to_string())
}

fn file_target(item: &Node, folder: &str) -> Option<String> {
    let target = item.scalar().or_else(|| field(item, "target")).or_else(|| field(item, "source"))?;
    Some(Path::new(folder).join(target).display().to_string())
}

fn port(item: &Node) -> Option<String> {
    let (target, published, address, protocol) = match item.scalar() {
        Some(short) => {
            let (ports, protocol) = short.split_once('/').map_or((short, None), |(a, b)| (a, Some(b)));
            let mut parts = ports.rsplitn(3, ':');
            (parts.next()?, parts.next(), parts.next(), protocol)
        }
        None => (
            field(item, "target")?,
            field(item, "published"),
            field(item, "host_ip"),
            field(item, "protocol"),
        ),
    };
    let address = address.unwrap_or("0.0.0.0").trim_matches(['[', ']']);
    Some(format!("{address} {} {target} {}", published.unwrap_or_default(), protocol.unwrap_or("tcp")))
}
