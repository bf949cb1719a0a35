//! One line of the record: `{"version":1,"time":"…","event":"…",…}`.

use std::fmt::{self, Display};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lbox_base::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Event;

/// The format of a line. A new kind of event needs no new version.
pub const VERSION: u32 = 1;
/// Longer text is cut, so that a box cannot choose the size of a line.
const MAX_TEXT_BYTES: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// A line without a readable time has that of the line before it.
    pub time: SystemTime,
    /// 0 for a damaged line.
    pub version: u32,
    pub event: Result<Event, Unreadable>,
    line: String,
}

/// Why a line is not an [`Event`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unreadable {
    UnknownEvent(String),
    NewerVersion,
    Damaged,
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    time: String,
    #[serde(flatten)]
    event: &'a Event,
}

pub(crate) fn encode(event: &Event, time: SystemTime) -> serde_json::Result<String> {
    let time = humantime::format_rfc3339_micros(writable(time)).to_string();
    let mut line = serde_json::to_value(Line { version: VERSION, time, event })?;
    shorten(&mut line);
    Ok(text::json(&line.to_string()))
}

/// A gateway can name any time, and formatting panics outside the years 1970 to 9999.
fn writable(time: SystemTime) -> SystemTime {
    time.clamp(UNIX_EPOCH, UNIX_EPOCH + Duration::from_secs(253_402_300_799))
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_TEXT_BYTES => {
            text.replace_range(text.floor_char_boundary(MAX_TEXT_BYTES).., "…");
        }
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Object(fields) => fields.values_mut().for_each(shorten),
        _ => {}
    }
}

impl Entry {
    pub(crate) fn parse(line: &str, previous_time: SystemTime) -> Self {
        let value: Value = serde_json::from_str(line).unwrap_or_default();
        let version = u32::deserialize(&value["version"]).unwrap_or(0);
        let time = value["time"].as_str().and_then(|time| humantime::parse_rfc3339(time).ok());
        let event = match (version, value["event"].as_str()) {
            (1..=VERSION, Some(kind)) => {
                Event::deserialize(&value).map_err(|_| Unreadable::UnknownEvent(kind.to_owned()))
            }
            (0..=VERSION, _) => Err(Unreadable::Damaged),
            _ => Err(Unreadable::NewerVersion),
        };
        Self { time: time.unwrap_or(previous_time), version, event, line: line.to_owned() }
    }

    /// The line as it is stored, safe to print. A damaged line is quoted inside a valid one.
    pub fn to_json(&self) -> String {
        if self.event != Err(Unreadable::Damaged) {
            return text::json(&self.line);
        }
        let time = humantime::format_rfc3339_micros(self.time).to_string();
        let line =
            serde_json::json!({"version": VERSION, "time": time, "event": "damaged", "text": self.line});
        text::json(&line.to_string())
    }
}

/// One line that is safe to print, with the time in UTC.
impl Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.event.as_ref().map_or("?", |event| event.kind().name());
        write!(out, "{}  {kind:10}  ", humantime::format_rfc3339_seconds(self.time))?;
        match &self.event {
            Ok(event) => event.fmt(out),
            Err(Unreadable::UnknownEvent(kind)) => {
                write!(out, "an event that this lbox does not know: {}", text::one_line(kind))
            }
            Err(Unreadable::NewerVersion) => {
                write!(out, "an entry of format version {}; this lbox reads up to {VERSION}", self.version)
            }
            Err(Unreadable::Damaged) => write!(out, "a damaged line: {}", text::one_line(&self.line)),
        }
    }
}

/// A time as RFC 3339, for `#[serde(with)]`.
pub(crate) mod time {
    use std::time::SystemTime;

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(time: &SystemTime, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&humantime::format_rfc3339_micros(super::writable(*time)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<SystemTime, D::Error> {
        humantime::parse_rfc3339(&String::deserialize(input)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_beyond_the_calendar_is_written_as_its_end() {
        let line = encode(&Event::Started, UNIX_EPOCH + Duration::from_secs(1 << 40)).unwrap();
        assert!(line.contains("9999-12-31T23:59:59"), "{line}");
    }
}
