//! Secrets that open the door once, and only for a short while.
//!
//! They stand in for the token on a browser's command line, which every user of the host can read.

use std::io;
use std::time::{Duration, Instant};

use subtle::ConstantTimeEq;

use super::address;

/// Long enough for a browser to start on a slow machine.
const LIFETIME: Duration = Duration::from_secs(60);

/// The unused tickets, each with the time of its expiry.
#[derive(Default)]
pub struct Tickets(Vec<(String, Instant)>);

impl Tickets {
    pub fn issue(&mut self, now: Instant) -> io::Result<String> {
        self.0.retain(|(_, expiry)| now < *expiry);
        let ticket = address::secret()?;
        self.0.push((ticket.clone(), now + LIFETIME));
        Ok(ticket)
    }

    /// Whether `offer` was good. It no longer is.
    pub fn redeem(&mut self, offer: &str, now: Instant) -> bool {
        let found = self.0.iter().position(|(ticket, _)| ticket.as_bytes().ct_eq(offer.as_bytes()).into());
        found.is_some_and(|index| now < self.0.swap_remove(index).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_good_once_and_not_for_long() {
        let (mut tickets, start) = (Tickets::default(), Instant::now());
        let [first, second, third] = [(); 3].map(|()| tickets.issue(start).unwrap());
        assert!(!tickets.redeem("", start) && !tickets.redeem(&first[1..], start));
        assert!(tickets.redeem(&first, start));
        assert!(!tickets.redeem(&first, start));
        assert!(tickets.redeem(&second, start + LIFETIME / 2));
        assert!(!tickets.redeem(&third, start + LIFETIME));
    }
}
