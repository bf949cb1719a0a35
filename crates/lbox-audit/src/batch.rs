//! How a gateway, which can write no file, has its traffic recorded.
//!
//! It sends a [`Batch`] as a line of JSON, and gets one byte back when that is on disk.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::SystemTime;

use lbox_base::{Context, Report, Result};
use serde::{Deserialize, Serialize};

use crate::{Event, Kind, Summary, files};

/// Of each kind, so that connections cannot crowd out a denial or a secret's use.
const MAX_EVENTS: usize = 256;
const MAX_LINE_BYTES: u64 = 8 << 20;
/// A gateway reads hostile traffic, so it is not believed about anything else.
const KINDS: [Kind; 3] = [Kind::Connection, Kind::Denial, Kind::Secret];

/// What has happened since the last batch. Its size is bounded.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    events: [Vec<(SystemTime, Event)>; KINDS.len()],
    dropped: u64,
    pub seen: Summary,
}

impl Batch {
    /// Only counts the event if there is no room for it.
    pub fn push(&mut self, event: Event) {
        match KINDS.iter().position(|kind| *kind == event.kind()).map(|index| &mut self.events[index]) {
            Some(events) if events.len() < MAX_EVENTS => events.push((SystemTime::now(), event)),
            _ => self.dropped += 1,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events.iter().all(Vec::is_empty) && self.dropped == 0 && self.seen.is_empty()
    }

    fn store(self, path: &Path, is_build: bool) -> Result<()> {
        let believed = |(_, event): &(_, Event)| KINDS.contains(&event.kind());
        let mut events: Vec<_> = self.events.into_iter().flatten().filter(believed).collect();
        for (_, event) in &mut events {
            if let Event::Connection { source, .. } | Event::Refused { source, .. } = event {
                source.build = is_build;
            }
        }
        if self.dropped > 0 {
            events.push((SystemTime::now(), Event::Dropped { count: self.dropped }));
        }
        let appended = files::append_all(path, &events);
        if self.seen.is_empty() { appended } else { self.seen.add_to_stored(path).and(appended) }
    }
}

/// Writes what a gateway sends to the record at `path`, until the gateway ends. Of a run of failures,
/// `complain` hears the first.
pub fn serve_gateway(mut gateway: &UnixStream, path: &Path, is_build: bool, complain: impl Fn(&Report)) {
    let mut reader = BufReader::new(gateway);
    let mut is_failing = false;
    loop {
        let mut line = Vec::new();
        if reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_err()
            || !line.ends_with(b"\n")
        {
            return;
        }
        let batch = serde_json::from_slice::<Batch>(&line).context("cannot read the gateway's events");
        let stored = batch.and_then(|batch| batch.store(path, is_build));
        if let (Err(report), false) = (&stored, is_failing) {
            complain(report);
        }
        is_failing = stored.is_err();
        // A gateway that has gone shows at the next read.
        let _ = gateway.write_all(b"\n");
    }
}
