//! What the box was told, so that an address can be traced back to a name.

use std::collections::{HashMap, VecDeque};
use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

use crate::Name;
use crate::link::STAND_INS;

const ADDRESSES_KEPT: usize = 4096;
const NAMES_PER_ADDRESS: usize = 8;
/// A name's grant must not follow an old address onto the next network that a laptop joins.
/// This is measured on the wall clock, which runs on during sleep.
const REMEMBERED_FOR: Duration = Duration::from_secs(15 * 60);
const STAND_IN_COUNT: u32 = 1 << (32 - STAND_INS.prefix_len());

#[derive(Default)]
pub struct Names {
    /// Latest first.
    given: HashMap<Ipv4Addr, Vec<(Name, SystemTime)>>,
    oldest_first: VecDeque<Ipv4Addr>,
    stand_ins: HashMap<Name, Ipv4Addr>,
    stood_for: HashMap<Ipv4Addr, Name>,
    next_stand_in: u32,
}

impl Names {
    pub fn remember(&mut self, name: &Name, address: Ipv4Addr) {
        if !self.given.contains_key(&address) {
            if self.given.len() == ADDRESSES_KEPT
                && let Some(oldest) = self.oldest_first.pop_front()
            {
                self.given.remove(&oldest);
            }
            self.oldest_first.push_back(address);
        }
        let names = self.given.entry(address).or_default();
        names.retain(|(earlier, _)| earlier != name);
        names.truncate(NAMES_PER_ADDRESS - 1);
        names.insert(0, (name.clone(), SystemTime::now()));
    }

    /// The names that lately resolved to a real address, latest first.
    pub fn that_gave(&self, address: Ipv4Addr) -> Vec<Name> {
        let given = self.given.get(&address).into_iter().flatten();
        let fresh = given.filter(|(_, at)| at.elapsed().is_ok_and(|age| age < REMEMBERED_FOR));
        fresh.map(|(name, _)| name.clone()).collect()
    }

    /// When the range runs out, the oldest stand-in is used again.
    pub fn stand_in(&mut self, name: &Name) -> Ipv4Addr {
        if let Some(address) = self.stand_ins.get(name) {
            return *address;
        }
        self.next_stand_in = (self.next_stand_in + 1) % STAND_IN_COUNT;
        let address = Ipv4Addr::from_bits(STAND_INS.network().to_bits() + self.next_stand_in);
        if let Some(evicted) = self.stood_for.insert(address, name.clone()) {
            self.stand_ins.remove(&evicted);
        }
        self.stand_ins.insert(name.clone(), address);
        address
    }

    pub fn behind(&self, stand_in: Ipv4Addr) -> Option<Name> {
        self.stood_for.get(&stand_in).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_names_is_bounded_and_never_confused() {
        let mut names = Names::default();
        for number in 0..3 * STAND_IN_COUNT {
            let name: Name = format!("n{number}.test").parse().unwrap();
            let stand_in = names.stand_in(&name);
            assert!(STAND_INS.contains(&stand_in));
            assert_eq!((names.stand_in(&name), names.behind(stand_in)), (stand_in, Some(name.clone())));
            names.remember(&name, Ipv4Addr::from_bits(number));
            assert_eq!(names.that_gave(Ipv4Addr::from_bits(number)), [name]);
        }
        assert_eq!((names.given.len(), names.stand_ins.len()), (ADDRESSES_KEPT, STAND_IN_COUNT as usize));
    }
}
