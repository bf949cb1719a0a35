//! What the connections of one box share. Every part of it is bounded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use lbox_audit::Event;

use crate::in_box::Refusal;
use crate::{Caller, lock};

pub const MAX_CONNECTIONS: usize = 64;
const MAX_HINTS: usize = 16;
/// A box that has been away for this long starts afresh.
const MEMORY: Duration = Duration::from_secs(600);
const MINUTE: Duration = Duration::from_secs(60);
const ROUTINE_PER_MINUTE: usize = 60;
const NOTE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Callers(Mutex<HashMap<Caller, (SharedMemory, Instant)>>);

pub type SharedMemory = Arc<Mutex<Memory>>;

#[derive(Debug, Default)]
pub struct Memory {
    /// Latest first.
    pub hints: Vec<(String, u16)>,
    pub last_refusal: Option<Refusal>,
    last_flood_note: Option<Instant>,
    /// When the minute began, and its listings and refused messages so far.
    routine: Option<(Instant, usize)>,
}

impl Callers {
    /// A connection counts for as long as it holds the result.
    pub fn admit(&self, caller: &Caller) -> Option<SharedMemory> {
        let mut callers = lock(&self.0);
        callers.retain(|_, (memory, seen)| Arc::strong_count(memory) > 1 || seen.elapsed() < MEMORY);
        let (memory, seen) =
            callers.entry(caller.clone()).or_insert_with(|| (Arc::default(), Instant::now()));
        *seen = Instant::now();
        (Arc::strong_count(memory) <= MAX_CONNECTIONS).then(|| memory.clone())
    }
}

impl Memory {
    pub fn hint(&mut self, host: &str, port: u16) {
        self.hints.retain(|hint| (hint.0.as_str(), hint.1) != (host, port));
        self.hints.insert(0, (host.into(), port));
        self.hints.truncate(MAX_HINTS);
    }

    pub fn refuse(&mut self, reason: String) -> Refusal {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let clock = u64::try_from(since_epoch.as_micros()).unwrap_or_default();
        let id = self.last_refusal.as_ref().map_or(clock, |last| clock.max(last.id + 1));
        self.last_refusal.insert(Refusal { id, reason }).clone()
    }

    /// What to record of a listing or a refused message.
    pub fn throttle(&mut self, event: Event, now: Instant) -> Option<Event> {
        let (start, count) = self.routine.filter(|(start, _)| now < *start + MINUTE).unwrap_or((now, 0));
        self.routine = Some((start, count + 1));
        match count {
            ..ROUTINE_PER_MINUTE => Some(event),
            ROUTINE_PER_MINUTE => Some(Event::Throttled),
            _ => None,
        }
    }

    /// Refusals that need no prompt can come by the thousand, so the consoles show only a sample.
    pub fn may_note_flood(&mut self) -> bool {
        let is_due = self.last_flood_note.is_none_or(|last| last.elapsed() >= NOTE_INTERVAL);
        if is_due {
            self.last_flood_note = Some(Instant::now());
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_listings_is_cut_short_and_the_record_says_so() {
        let (mut memory, now, listing) = (Memory::default(), Instant::now(), Event::KeysListed { count: 1 });
        let recorded: Vec<_> = (0..32_000).filter_map(|_| memory.throttle(listing.clone(), now)).collect();
        assert_eq!(recorded, [vec![listing.clone(); ROUTINE_PER_MINUTE], vec![Event::Throttled]].concat());
        assert_eq!(memory.throttle(listing.clone(), now + MINUTE), Some(listing));
    }
}
