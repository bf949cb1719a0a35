//! The order in which the reference CLI sorts text: Unicode's default collation, here for ASCII.
//!
//! Byte order would put `a_b` after `a1` and `B` before `a`, and so install in another order.

/// These come before digits and letters.
const SIGNS: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Collated {
    letters: Vec<usize>,
    /// Only breaks ties.
    capitals: Vec<bool>,
}

impl Collated {
    pub fn new(text: &str) -> Self {
        let weight =
            |letter: char| SIGNS.find(letter).unwrap_or(SIGNS.len() + letter.to_ascii_lowercase() as usize);
        Self {
            letters: text.chars().map(weight).collect(),
            capitals: text.chars().map(char::is_uppercase).collect(),
        }
    }
}
