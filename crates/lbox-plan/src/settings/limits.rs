//! `[limits]`: the user's caps on a whole box, which no project can raise.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::file::explain;
use crate::error::Error;
use crate::{Resources, resources};

/// `Some(None)` is a 0, which lifts a cap.
type Cap = Option<Option<u64>>;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct LimitSettings {
    #[serde(deserialize_with = "memory")]
    memory: Cap,
    #[serde(deserialize_with = "cpus")]
    cpus: Cap,
    #[serde(deserialize_with = "processes")]
    processes: Cap,
}

impl LimitSettings {
    pub(super) fn add(&mut self, new: Self) {
        self.memory = new.memory.or(self.memory);
        self.cpus = new.cpus.or(self.cpus);
        self.processes = new.processes.or(self.processes);
    }

    pub(crate) fn caps(&self) -> Resources {
        Resources {
            memory: self.memory.flatten(),
            millicpus: self.cpus.flatten(),
            processes: self.processes.unwrap_or(Some(Resources::DEFAULT_PROCESSES)),
            ..Resources::default()
        }
    }
}

fn memory<'de, D: Deserializer<'de>>(input: D) -> Result<Cap, D::Error> {
    cap(input, resources::memory)
}

fn cpus<'de, D: Deserializer<'de>>(input: D) -> Result<Cap, D::Error> {
    cap(input, resources::cpus)
}

fn processes<'de, D: Deserializer<'de>>(input: D) -> Result<Cap, D::Error> {
    cap(input, resources::processes)
}

/// A number may be written with quotes or without.
fn cap<'de, D: Deserializer<'de>>(
    input: D,
    parse: fn(&str) -> Result<Option<u64>, Error>,
) -> Result<Cap, D::Error> {
    let text = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Float(number) => number.to_string(),
        other => {
            return Err(D::Error::custom(format!(
                "expected a number or a size, found: {}",
                other.type_str()
            )));
        }
    };
    parse(&text).map(Some).map_err(|error| D::Error::custom(explain(error)))
}
