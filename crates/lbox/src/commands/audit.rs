//! `lbox audit`.

use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use lbox_audit::{Entry, Kind, Reader};
use lbox_base::Result;

use crate::context::Context;
use crate::{agent, output, record};

const FOLLOW_PAUSE: Duration = Duration::from_millis(200);

/// Show the box's timeline: grants, commands, connections, denials, signatures and uses of secrets
#[derive(Debug, Args)]
pub struct Audit {
    /// A name from `lbox ls` [default: this folder's box]
    pub name: Option<String>,
    /// Show the record of the agent's socket on the host instead
    #[arg(long, conflicts_with = "name")]
    pub host_socket: bool,
    /// Only these kinds of event
    #[arg(long, value_delimiter = ',', value_parser = kind())]
    kind: Vec<Kind>,
    /// Only events about this host, or with *.NAME those below it
    #[arg(long)]
    host: Vec<String>,
    /// Only events since a while ago, such as 10m or 2h, or since a date or time in UTC
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<SystemTime>,
    /// Go on showing new events
    #[arg(short, long)]
    follow: bool,
    /// Print one JSON object for each event
    #[arg(long)]
    json: bool,
}

impl Audit {
    pub fn run(&self, context: &Context) -> Result<()> {
        let path = if self.host_socket {
            agent::places(context).host_audit()
        } else {
            let (dir, _) = context.chosen_box(self.name.as_deref())?;
            record::catch_up(&dir);
            dir.audit()
        };
        let mut reader = Reader::new(&path);
        let entries = reader.news()?;
        if self.show(&entries)? == 0 && !self.json {
            output::step(if entries.is_empty() {
                "Nothing has been recorded yet"
            } else {
                "No event matches"
            });
        }
        // The folder goes when the box is removed.
        while self.follow && path.parent().is_some_and(|folder| folder.exists()) {
            thread::sleep(FOLLOW_PAUSE);
            self.show(&reader.news()?)?;
        }
        Ok(())
    }

    /// Gives the number of entries that it showed.
    fn show(&self, entries: &[Entry]) -> Result<usize> {
        let line = |entry: &Entry| if self.json { entry.to_json() } else { entry.to_string() };
        let lines: Vec<_> = entries.iter().filter(|entry| self.wants(entry)).map(line).collect();
        lines.iter().try_for_each(output::line).map(|()| lines.len())
    }

    fn wants(&self, entry: &Entry) -> bool {
        if self.since.is_some_and(|since| entry.time < since) {
            return false;
        }
        // What cannot be read, or was dropped, may be just what is looked for.
        let Ok(event) = &entry.event else { return true };
        if event.kind() == Kind::Dropped {
            return self.kind.is_empty() || self.kind.iter().any(|kind| kind.may_be_dropped());
        }
        let is_host = |pattern: &String| event.host().is_some_and(|host| matches(pattern, host));
        (self.kind.is_empty() || self.kind.contains(&event.kind()))
            && (self.host.is_empty() || self.host.iter().any(is_host))
    }
}

fn matches(pattern: &str, host: &str) -> bool {
    let pattern = pattern.trim_end_matches('.').to_ascii_lowercase();
    pattern.strip_prefix('*').map_or(host == pattern, |end| host.ends_with(end))
}

fn kind() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.map(Kind::name))
        .try_map(|name| Kind::ALL.into_iter().find(|kind| kind.name() == name).ok_or("no such kind"))
}

fn moment(text: &str) -> Result<SystemTime, &'static str> {
    if let Some(ago) = devcontainer_schema::parse_duration(text) {
        return Ok(SystemTime::now().checked_sub(ago).unwrap_or(UNIX_EPOCH));
    }
    humantime::parse_rfc3339_weak(text)
        .or_else(|_| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00")))
        .map_err(|_| "give a while such as 10m or 2h, a date such as 2026-01-31, or 2026-01-31T09:00:00Z")
}
