//! Durations such as `10s` or `1m30s`.

use std::time::Duration;

const MAX_LENGTH: usize = 64;
const MAX_DIGITS: usize = 11;

/// Up to Docker's limit of 292 years, which is also one that a clock can be moved by.
pub fn parse_duration(text: &str) -> Option<Duration> {
    // humantime panics at a sum of exactly 2^64 seconds, which so few digits cannot reach.
    let is_short = |number: &str| number.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS;
    if text.len() > MAX_LENGTH || !text.split(|c: char| c.is_alphabetic() || c == '.').all(is_short) {
        return None;
    }
    humantime::parse_duration(text).ok().filter(|duration| i64::try_from(duration.as_nanos()).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_that_no_clock_can_hold_is_refused() {
        assert_eq!(parse_duration("1m30.5s"), Some(Duration::from_millis(90_500)));
        for text in ["18446744073709551615s1000ms", "1844674407 3709551615s1000ms", "300y"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }
}
