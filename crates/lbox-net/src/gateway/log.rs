//! What the gateway tells the user, in amounts that a box cannot inflate.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use lbox_base::text;

use crate::Refusal;

const REFUSALS_KEPT: usize = 128;
const LINES_PER_PERIOD: usize = 30;
const PERIOD: Duration = Duration::from_secs(60);

pub struct Log {
    write: Box<dyn Fn(&str)>,
    period_start: Cell<Instant>,
    written: RefCell<Vec<String>>,
    refusals: RefCell<VecDeque<Refusal>>,
}

impl Log {
    pub fn new(write: impl Fn(&str) + 'static) -> Self {
        Self {
            write: Box::new(write),
            period_start: Cell::new(Instant::now()),
            written: RefCell::default(),
            refusals: RefCell::default(),
        }
    }

    /// Writes a line, unless this period has seen it already or has seen too many.
    pub fn note(&self, line: &str) {
        self.admit(line);
    }

    /// Like [`Self::note`], and tells whether the line was written.
    pub fn admit(&self, line: &str) -> bool {
        let mut written = self.written.borrow_mut();
        if self.period_start.get().elapsed() > PERIOD {
            self.period_start.set(Instant::now());
            written.clear();
        }
        if written.len() == LINES_PER_PERIOD || written.iter().any(|earlier| earlier == line) {
            return false;
        }
        written.push(line.into());
        (self.write)(&text::one_line(line));
        if written.len() == LINES_PER_PERIOD {
            (self.write)("too many network messages; leaving out the rest for up to a minute");
        }
        true
    }

    pub fn refused(&self, refusal: &Refusal) {
        self.note(&refusal.to_string());
        let mut refusals = self.refusals.borrow_mut();
        refusals.retain(|earlier| earlier.destination != refusal.destination);
        if refusals.len() == REFUSALS_KEPT {
            refusals.pop_front();
        }
        refusals.push_back(refusal.clone());
    }

    pub fn refusals(&self, since: SystemTime) -> Vec<Refusal> {
        self.refusals.borrow().iter().filter(|refusal| refusal.at >= since).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[test]
    fn a_flood_is_bounded_and_keeps_the_latest() {
        let lines = Rc::new(Cell::new(0));
        let counter = lines.clone();
        let log = Log::new(move |_| counter.set(counter.get() + 1));
        for port in (0..1000).flat_map(|port| [port, port]) {
            let destination = format!("x:{port}");
            log.refused(&Refusal { destination, reason: "no".into(), rule: None, at: SystemTime::now() });
        }
        let kept = log.refusals(SystemTime::UNIX_EPOCH);
        assert_eq!((lines.get(), kept.len()), (LINES_PER_PERIOD + 1, REFUSALS_KEPT));
        assert_eq!((&*kept[0].destination, &*kept[REFUSALS_KEPT - 1].destination), ("x:872", "x:999"));
    }
}
