//! Keeps text from a box, an image or a repository from acting on a terminal.

use sha2::{Digest, Sha256};

/// Escapes everything that could move the cursor, start a new line or reorder the text.
pub fn one_line(text: &str) -> String {
    escape(text, |_| false)
}

/// Like [`one_line`], but keeps line breaks and tabs.
pub fn lines(text: &str) -> String {
    escape(text, |c| c == '\n' || c == '\t')
}

/// One line of a program's output. Its colours are kept, if wanted, and end with the line; its other
/// control sequences are dropped.
pub fn with_colors(line: &str, keep_colors: bool) -> String {
    let plain = |text| escape(text, |c| c == '\t');
    let mut pieces = line.split("\x1b[");
    let mut shown = pieces.next().map(plain).unwrap_or_default();
    let mut is_colored = false;
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        if keep_colors && rest.starts_with('m') {
            shown += &format!("\x1b[{}m", &piece[..piece.len() - rest.len()]);
            is_colored = true;
        }
        shown += &plain(rest.split_once(|c| ('@'..='~').contains(&c)).map_or("", |(_, text)| text));
    }
    if is_colored { shown + "\x1b[0m" } else { shown }
}

/// Escapes, in a JSON document, what JSON lets stand but a terminal would act on.
pub fn json(document: &str) -> String {
    let needs_escape = |c: char| (c.is_control() && c != '\n') || is_invisible(c);
    let escaped = |c: char| if needs_escape(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    document.chars().map(escaped).collect()
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if (c.is_control() || is_invisible(c)) && !keep(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Zero-width characters, line separators and the controls of writing direction.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// A limit in the largest unit that gives it exactly, as "4 MiB".
pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift) {
        Some((shift, unit)) => format!("{} {unit}", bytes >> shift),
        None => format!("{bytes} bytes"),
    }
}

/// The first `digits` hexadecimal digits of the SHA-256 of `data`, for naming things.
pub fn short_hash(data: impl AsRef<[u8]>, digits: usize) -> String {
    let mut hash = hex::encode(Sha256::digest(data));
    hash.truncate(digits);
    hash
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_controls_become_visible() {
        assert_eq!(one_line("a\x1b[2J\r\nb\u{9b}\u{202e}é"), r"a\u{1b}[2J\r\nb\u{9b}\u{202e}é");
        assert_eq!(lines("a\n\tb\x07"), "a\n\tb\\u{7}");
    }

    #[test]
    fn only_colors_survive_in_a_programs_output() {
        let line = "\x1b[1;31mred\x1b[2J\x1b[?25l\x1b[6n \x1b]52;c;x\x07";
        assert_eq!(with_colors(line, true), "\x1b[1;31mred \\u{1b}]52;c;x\\u{7}\x1b[0m");
        assert_eq!(with_colors(line, false), r"red \u{1b}]52;c;x\u{7}");
        assert_eq!(json("\"\u{9b}\"\n"), "\"\\u009b\"\n");
    }
}
