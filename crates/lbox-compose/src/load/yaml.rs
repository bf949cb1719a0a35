//! YAML text to trees, with aliases and merge keys spelt out.

use std::collections::HashMap;
use std::path::Path;

use devcontainer_schema::{MAX_BYTES, MAX_DEPTH};
use granit_parser::{Event, Marker, Parser, StrInput};
use lbox_base::{Report, Result};

use super::budget::Budget;
use crate::node::Tag;
use crate::{Map, Node, Spot, Value};

/// The file's documents, without empty ones. Each is a map.
pub fn documents(path: &Path, text: &str, budget: &Budget) -> Result<Vec<Node>> {
    if text.len() > MAX_BYTES {
        return Err(Spot::start(path, "").error(format!("the file is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let file = Spot::start(path, text);
    budget.spend(text.len(), &file)?;
    budget.count_document(&file)?;
    let mut builder = Builder { events: Parser::new_from_str(text), file, anchors: HashMap::new(), budget };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(documents),
            (event, place) if event.is_node() => {
                if !documents.is_empty() {
                    budget.count_document(&place)?;
                }
                let document = builder.node(event, place, 0)?;
                match document.value {
                    Value::Null => {}
                    Value::Map(_) => documents.push(document),
                    _ => {
                        let problem = format!("a Compose file is a map, but this is {}", document.kind());
                        return Err(document.error(problem).or_hint("begin it with `services:`"));
                    }
                }
            }
            _ => {}
        }
    }
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    file: Spot,
    anchors: HashMap<usize, Node>,
    budget: &'a Budget,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Spot)> {
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, self.spot(&span.start))),
            Some(Err(error)) => Err(self
                .spot(error.marker())
                .error(format!("this is not valid YAML: {}", error.info()))
                .or_hint(
                    "indent with spaces, and put quotes around a value that has `: ` or begins with a sign",
                )),
            None => Err(self.file.error("the file ends too early")),
        }
    }

    fn spot(&self, marker: &Marker) -> Spot {
        self.file.at(marker.byte_offset().unwrap_or(marker.index()))
    }

    fn node(&mut self, event: Event<'a>, place: Spot, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(too_deep(&place));
        }
        self.budget.spend_node(&place)?;
        let (anchor, tag) = (event.anchor_id(), merge_tag(&event, &place)?);
        let value = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, &place, depth),
            Event::Scalar { value, style, .. } if style.is_plain() && has_false_space(&value) => {
                return Err(place
                    .error("there is a no-break space here, which YAML does not take for a space")
                    .or_hint("type an ordinary space, or put quotes around the value"));
            }
            Event::Scalar { value, style, tag, .. } => {
                let is_text = !style.is_plain() || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                if is_text { Value::Text(value.into_owned()) } else { plain(&value) }
            }
            Event::SequenceStart { .. } => Value::List(self.list(depth + 1)?),
            Event::MappingStart { .. } => Value::Map(self.map(depth + 1)?),
            _ => return Err(place.error("a value is missing here")),
        };
        let node = Node { tag, ..Node::new(value, place) };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, self.budget.copy(&node, &node.place)?);
        }
        Ok(node)
    }

    fn alias(&self, anchor: usize, place: &Spot, depth: usize) -> Result<Node> {
        let node =
            self.anchors.get(&anchor).ok_or_else(|| place.error("this alias lies inside its own anchor"))?;
        if depth + height(node) > MAX_DEPTH {
            return Err(too_deep(place));
        }
        self.budget.copy(node, place)
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(items),
                (event, place) => items.push(self.node(event, place, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Map> {
        let (mut map, mut inherited) = (Map::new(), Vec::new());
        loop {
            let (event, key_place) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break;
            }
            let is_merge = event.scalar().is_some_and(|(key, style)| key == "<<" && style.is_plain());
            let written = event.scalar().map(|(key, _)| key.to_owned());
            let key = self.node(event, key_place.clone(), depth)?;
            let Some(key) = written.or_else(|| key.scalar().map(str::to_owned)) else {
                return Err(key_place.error(format!("a key must be text, but this is {}", key.kind())));
            };
            let (event, place) = self.next()?;
            let mut value = Node { key_place, ..self.node(event, place, depth)? };
            if value.is_null() {
                // An absent value has no place of its own.
                value.place = value.key_place.clone();
            }
            if is_merge {
                inherited.extend(merged_maps(value)?);
            } else if let Some(first) = map.get(&key) {
                let problem = format!("this key is already on line {}", first.key_place.place().line);
                return Err(value.key_place.error(problem).or_hint("join the two, or remove one"));
            } else {
                map.insert(key, value);
            }
        }
        for (key, value) in inherited.into_iter().flatten() {
            map.entry(key).or_insert(value);
        }
        Ok(map)
    }
}

/// The maps that a `<<` key names. An earlier one wins.
fn merged_maps(node: Node) -> Result<Vec<Map>> {
    let place = node.key_place.clone();
    let map = |node: Node| match node.value {
        Value::Map(map) => Ok(map),
        _ => Err(place.error(format!("`<<` takes a map or a list of maps, not {}", node.kind()))),
    };
    match node.value {
        Value::List(items) => items.into_iter().map(map).collect(),
        _ => Ok(vec![map(node)?]),
    }
}

fn merge_tag(event: &Event, place: &Spot) -> Result<Option<Tag>> {
    match event.tag().filter(|tag| !tag.is_yaml_core_schema()).map(|tag| tag.original()).as_deref() {
        None | Some("!") => Ok(None),
        Some("!reset") => Ok(Some(Tag::Reset)),
        Some("!override") => Ok(Some(Tag::Override)),
        Some(other) => Err(place
            .error(format!("`{other}` is not a tag of Compose, which has `!reset` and `!override`"))
            .or_hint("put quotes around a value that begins with `!`")),
    }
}

/// Text copied from a web page has these where it seems indented, or to have a space after `:` or `-`.
fn has_false_space(text: &str) -> bool {
    text.trim_start_matches('-').starts_with('\u{a0}') || text.contains(":\u{a0}")
}

/// What a value without quotes means. As in YAML 1.2, `no` and `22:22` are text.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ if is_number(text) => Value::Number(text.into()),
        _ => Value::Text(text.into()),
    }
}

fn is_number(text: &str) -> bool {
    let in_radix =
        |prefix, radix| text.strip_prefix(prefix).is_some_and(|n| u64::from_str_radix(n, radix).is_ok());
    in_radix("0x", 16) || in_radix("0o", 8) || text.parse().is_ok_and(f64::is_finite)
}

fn height(node: &Node) -> usize {
    match &node.value {
        Value::List(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Map(map) => 1 + map.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

fn too_deep(place: &Spot) -> Report {
    place.error(format!("lists and maps nest more than {MAX_DEPTH} deep here"))
}
