//! The sum of a box's traffic by destination. It is kept apart from the timeline, which forgets.

use std::collections::BTreeMap;
use std::fs::File;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lbox_base::stored::Stored;
use lbox_base::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{Destination, Transport};

/// Of the destinations that were reached, and again of those that were only refused.
const ROOM: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    /// The name that the box looked up, or else the address. The box chose it.
    pub host: String,
    pub port: u16,
    pub transport: Transport,
    /// Those that were made, whether or not they have ended.
    pub connections: u64,
    pub refused: u64,
    pub sent: u64,
    pub received: u64,
    #[serde(with = "crate::entry::time")]
    pub first: SystemTime,
    #[serde(with = "crate::entry::time")]
    pub last: SystemTime,
}

impl Seen {
    /// With every count at zero.
    pub fn now(Destination { host, port, transport }: Destination) -> Self {
        let now = SystemTime::now();
        Self {
            host,
            port,
            transport,
            connections: 0,
            refused: 0,
            sent: 0,
            received: 0,
            first: now,
            last: now,
        }
    }

    pub fn destination(&self) -> Destination {
        Destination { host: self.host.clone(), port: self.port, transport: self.transport }
    }

    pub fn add(&mut self, more: &Self) {
        self.connections = self.connections.saturating_add(more.connections);
        self.refused = self.refused.saturating_add(more.refused);
        self.sent = self.sent.saturating_add(more.sent);
        self.received = self.received.saturating_add(more.received);
        self.first = self.first.min(more.first);
        self.last = self.last.max(more.last);
    }

    fn was_reached(&self) -> bool {
        self.connections > 0 || self.refused == 0
    }

    /// The last two labels. Addresses count as one domain.
    fn domain(&self) -> &str {
        if self.host.parse::<IpAddr>().is_ok() {
            return "";
        }
        self.host.rmatch_indices('.').nth(1).map_or(&self.host, |(dot, _)| &self.host[dot + 1..])
    }
}

/// A sum of bounded size.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// Sorted by destination.
    hosts: Vec<Seen>,
    /// How often a destination found no room.
    left_out: u64,
}

impl Stored for Summary {
    const VERSION: u32 = 1;
}

impl Summary {
    /// `path` is the record's.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::load(&file_of(path))?.unwrap_or_default())
    }

    pub fn hosts(&self) -> &[Seen] {
        &self.hosts
    }

    pub fn left_out(&self) -> u64 {
        self.left_out
    }

    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty()
    }

    pub fn add(&mut self, more: Seen) {
        fn key(seen: &Seen) -> (&str, u16, Transport) {
            (&seen.host, seen.port, seen.transport)
        }
        match self.hosts.binary_search_by(|seen| key(seen).cmp(&key(&more))) {
            Ok(index) => self.hosts[index].add(&more),
            Err(index) => self.hosts.insert(index, more),
        }
        // With slack, so that a flood does not pay for this at every step.
        if self.hosts.len() > 3 * ROOM {
            let (reached, refused) = self.hosts.drain(..).partition(Seen::was_reached);
            self.hosts = [survivors(reached), survivors(refused)].concat();
            self.hosts.sort_by(|one, other| key(one).cmp(&key(other)));
            self.left_out = self.left_out.saturating_add((3 * ROOM + 1 - self.hosts.len()) as u64);
        }
    }

    /// Adds this to the stored sum.
    pub(crate) fn add_to_stored(self, path: &Path) -> Result<()> {
        let lock = path.with_added_extension("lock");
        // A box and its rebuild may both be writing.
        let _held = File::create(&lock)
            .and_then(|file| file.lock().map(|()| file))
            .with_context(|| format!("cannot lock {}", lock.display()))?;
        let mut sum = Self::read(path)?;
        sum.left_out = sum.left_out.saturating_add(self.left_out);
        self.hosts.into_iter().for_each(|seen| sum.add(seen));
        sum.save(&file_of(path))
    }
}

/// The oldest have half of the room, so a flood cannot push them out. Domains take turns at the other
/// half, so a flood does not keep later hosts out either.
fn survivors(mut hosts: Vec<Seen>) -> Vec<Seen> {
    hosts.sort_by_key(|seen| seen.first);
    let later = hosts.split_off(hosts.len().min(ROOM / 2));
    let mut turns = BTreeMap::<&str, usize>::new();
    let mut queue = Vec::new();
    for seen in &later {
        queue.push((*turns.entry(seen.domain()).and_modify(|turn| *turn += 1).or_default(), seen));
    }
    queue.sort_by_key(|(turn, _)| *turn);
    hosts.extend(queue.into_iter().take(ROOM / 2).map(|(_, seen)| seen.clone()));
    hosts
}

fn file_of(path: &Path) -> PathBuf {
    path.with_extension("hosts.json")
}
