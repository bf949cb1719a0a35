//! Turns keystrokes into the answer to one question.

use std::time::{Duration, Instant};

use zeroize::Zeroizing;

use crate::ask::{Answer, Secret, Wants};

/// Longer than the delay before a held key repeats.
pub const DEAD_TIME: Duration = Duration::from_millis(750);
const MAX_PASSPHRASE: usize = 1024;

const ESCAPE: u8 = 0x1b;
const CTRL_U: u8 = 0x15;
const BACKSPACE: u8 = 0x08;
const DELETE: u8 = 0x7f;

pub struct Prompt {
    pub id: u64,
    pub wants: Wants,
    pub deadline: Instant,
    pub armed_at: Instant,
    typed: Zeroizing<Vec<u8>>,
}

impl Prompt {
    pub fn new(id: u64, wants: Wants, time_left: Duration, now: Instant) -> Self {
        let typed = Zeroizing::new(Vec::with_capacity(MAX_PASSPHRASE));
        Self { id, wants, deadline: now + time_left, armed_at: now + DEAD_TIME, typed }
    }

    /// `input` is what arrived in one piece.
    pub fn press(&mut self, input: &[u8], now: Instant) -> Option<Answer> {
        if now >= self.armed_at {
            match (&self.wants, input) {
                (_, [ESCAPE]) => return Some(Answer::Deny),
                (Wants::Passphrase, [ESCAPE, ..]) => return None,
                (Wants::Passphrase, _) => return input.iter().find_map(|byte| self.edit(*byte)),
                (_, b"y" | b"Y") => return Some(Answer::Once),
                (Wants::Approval { timed: Some(_) }, b"t" | b"T") => return Some(Answer::Timed),
                (Wants::Decision, b"a" | b"A") => return Some(Answer::Always),
                (Wants::Decision, b"d" | b"D") => return Some(Answer::Never),
                (_, b"n" | b"N" | b"\n" | b"\r") => return Some(Answer::Deny),
                (_, b"m" | b"M") => return Some(Answer::Mute),
                _ => {}
            }
        }
        // A held key, a paste or typing that was meant for something else: wait until it stops.
        self.armed_at = now + DEAD_TIME;
        None
    }

    fn edit(&mut self, byte: u8) -> Option<Answer> {
        match byte {
            b'\n' | b'\r' if self.typed.is_empty() => return Some(Answer::Deny),
            b'\n' | b'\r' => {
                let passphrase = Zeroizing::new(String::from_utf8_lossy(&self.typed).into());
                return Some(Answer::Passphrase(Secret(passphrase)));
            }
            // UTF-8's continuation bytes go with the character.
            BACKSPACE | DELETE => while self.typed.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {},
            CTRL_U => self.typed.clear(),
            _ if self.typed.len() < MAX_PASSPHRASE => self.typed.push(byte),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(wants: Wants) -> (Prompt, Instant) {
        let now = Instant::now();
        (Prompt::new(1, wants, Duration::from_secs(60), now), now)
    }

    #[test]
    fn a_held_key_never_answers() {
        let (mut prompt, start) = prompt(Wants::Approval { timed: None });
        for repeat in 0..20 {
            assert_eq!(prompt.press(b"y", start + DEAD_TIME / 2 * repeat), None);
        }
        assert_eq!(prompt.press(b"y", start + DEAD_TIME * 11), Some(Answer::Once));
    }

    #[test]
    fn only_an_offered_key_on_its_own_allows() {
        for (input, expected) in
            [("yy", None), ("\x1bOy", None), ("t", None), ("a", None), ("\n", Some(Answer::Deny))]
        {
            let (mut prompt, start) = prompt(Wants::Approval { timed: None });
            assert_eq!(prompt.press(input.as_bytes(), start + DEAD_TIME), expected, "{input:?}");
        }
    }

    #[test]
    fn a_passphrase_can_be_corrected() {
        let (mut prompt, start) = prompt(Wants::Passphrase);
        let answer = prompt.press("wrong\x15päé\x7fss\n".as_bytes(), start + DEAD_TIME);
        assert_eq!(answer, Some(Answer::Passphrase(Secret("päss".to_owned().into()))));
    }
}
