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
}
