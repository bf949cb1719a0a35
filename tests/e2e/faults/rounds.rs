//! Seeded rounds. A round's choices depend only on the seed and its number, so it can be run alone.

use std::env;
use std::fmt::Debug;

use sha2::{Digest, Sha256};

#[derive(Debug)]
pub struct Round {
    pub number: u64,
    seed: u64,
    draws: u64,
    story: String,
}

/// `count` rounds, unless `scripts/faults` asks for others.
pub fn rounds(count: u64) -> impl Iterator<Item = Round> {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, first) = (setting("LBOX_FAULTS_SEED", 1), setting("LBOX_FAULTS_FIRST", 0));
    let numbers = first..first + setting("LBOX_FAULTS_ROUNDS", count);
    numbers.map(move |number| Round { number, seed, draws: 0, story: String::new() })
}

impl Round {
    pub fn below(&mut self, limit: u32) -> u32 {
        self.draws += 1;
        let hash = Sha256::digest(format!("{} {} {}", self.seed, self.number, self.draws));
        u32::from_le_bytes(hash[..4].try_into().unwrap()) % limit
    }

    pub fn pick<T: Copy + Debug>(&mut self, choices: &[T]) -> T {
        let choice = choices[self.below(choices.len().try_into().unwrap()) as usize];
        self.note(choice)
    }

    /// Takes each in turn, so that a few rounds cover them all.
    pub fn cycle<T: Copy + Debug>(&mut self, choices: &[T]) -> T {
        self.note(choices[usize::try_from(self.number).unwrap() % choices.len()])
    }

    pub fn note<T: Debug>(&mut self, fact: T) -> T {
        self.story += &format!(" {fact:?}");
        fact
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        let Self { number, seed, story, .. } = self;
        eprintln!("seed {seed}, round {number}:{story}");
        if std::thread::panicking() {
            eprintln!("to repeat that round: scripts/faults 1 {seed} {number}");
        }
    }
}
