//! `--filter KEY=VALUE`, for `ps`, `events` and `volume ls`.

use std::collections::BTreeMap;
use std::str::FromStr;

#[derive(Debug, Clone)]
pub struct Filter {
    key: Key,
    value: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Key {
    Container,
    Id,
    Image,
    Label,
    Name,
    State,
    Type,
}

/// What filters are held against.
#[derive(Debug, Default)]
pub struct Subject<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub image: &'a str,
    /// A container's status, or an event's action.
    pub state: &'a str,
    pub labels: BTreeMap<String, String>,
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("a filter is KEY=VALUE")?;
        let key = match key {
            "container" => Key::Container,
            "id" => Key::Id,
            "ancestor" | "image" => Key::Image,
            "label" => Key::Label,
            "name" => Key::Name,
            "status" | "event" => Key::State,
            "type" => Key::Type,
            _ => return Err(format!("there is no filter {key:?}")),
        };
        Ok(Self { key, value: value.into() })
    }
}

impl Filter {
    pub fn is_on_state(&self) -> bool {
        self.key == Key::State
    }

    fn holds(&self, subject: &Subject<'_>) -> bool {
        let value = self.value.as_str();
        match self.key {
            Key::Container => value.trim_start_matches('/') == subject.name || subject.id.starts_with(value),
            Key::Id => subject.id.starts_with(value),
            Key::Image => value.trim_end_matches(":latest") == subject.image.trim_end_matches(":latest"),
            Key::Label => match value.split_once('=') {
                Some((name, value)) => subject.labels.get(name).is_some_and(|found| found == value),
                None => subject.labels.contains_key(value),
            },
            // Of Docker's regular expressions, callers use the anchors.
            Key::Name => ["^", "^/"].iter().any(|start| format!("{start}{}$", subject.name).contains(value)),
            Key::State => value == subject.state,
            Key::Type => value == "container",
        }
    }
}

/// Every label must match, and one filter of each other key.
pub fn passes(filters: &[Filter], subject: &Subject<'_>) -> bool {
    filters.iter().all(|filter| match filter.key {
        Key::Label => filter.holds(subject),
        key => filters.iter().any(|other| other.key == key && other.holds(subject)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_narrow_and_other_keys_widen() {
        let labels = [("a".into(), "x=y".into())].into();
        let subject = Subject { id: "12ab", name: "web-app", image: "debian", state: "running", labels };
        for (filters, expected) in [
            ("label=a=x=y label=a", true),
            ("label=a label=b", false),
            ("label=a=x", false),
            ("status=exited status=running id=12", true),
            ("status=running id=ab", false),
            ("name=app ancestor=debian:latest", true),
            ("name=^/web-app$", true),
            ("name=^app", false),
        ] {
            let parsed: Vec<Filter> = filters.split(' ').map(|filter| filter.parse().unwrap()).collect();
            assert_eq!(passes(&parsed, &subject), expected, "{filters}");
        }
    }
}
