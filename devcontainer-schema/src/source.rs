//! The text of a file: decoding it, and pointing at a place in it.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::{Error, MAX_BYTES, Problem};

/// How many characters a snippet shows on each side of the place.
const CONTEXT: usize = 60;

/// The text of a file that is UTF-8, or UTF-16 with a byte order mark. `path` is only for the error.
pub fn decode(path: impl AsRef<Path>, bytes: &[u8]) -> Result<String, Error> {
    let path = path.as_ref();
    if bytes.len() > MAX_BYTES {
        return Err(too_large(path));
    }
    let (decoded, encoding) = match bytes {
        [0xff, 0xfe, rest @ ..] => (utf16(rest, u16::from_le_bytes), "UTF-16"),
        [0xfe, 0xff, rest @ ..] => (utf16(rest, u16::from_be_bytes), "UTF-16"),
        _ => (utf8(bytes), "UTF-8"),
    };
    decoded.map_err(|(text, at)| Source { path: path.into(), text }.error(at, Problem::Encoding(encoding)))
}

/// On failure, text to show and the offset of the fault in it.
type Decoded = Result<String, (String, usize)>;

fn utf8(bytes: &[u8]) -> Decoded {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = String::from_utf8_lossy(bytes).into_owned();
    // A zero byte is valid UTF-8, but means UTF-16 without its mark, or no text at all.
    match str::from_utf8(bytes).err().map(|error| error.valid_up_to()).or_else(|| text.find('\0')) {
        Some(at) => Err((text, at)),
        None => Ok(text),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Decoded {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::new();
    let mut fault = None;
    for c in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let c = c.ok().filter(|c| *c != '\0');
        fault = fault.or(c.is_none().then_some(text.len()));
        text.push(c.unwrap_or(char::REPLACEMENT_CHARACTER));
    }
    match fault.or((!odd.is_empty()).then_some(text.len())) {
        Some(at) => Err((text, at)),
        None => Ok(text),
    }
}

fn too_large(path: &Path) -> Error {
    let place = Place { path: path.into(), line: 1, column: 1, snippet: String::new(), indent: 0 };
    Error { problem: Problem::TooLarge, place: Box::new(place) }
}

#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn new(path: &Path, text: &str) -> Result<Self, Error> {
        if text.len() > MAX_BYTES {
            return Err(too_large(path));
        }
        Ok(Self { path: path.into(), text: text.strip_prefix('\u{feff}').unwrap_or(text).to_owned() })
    }

    pub fn error(&self, at: usize, problem: impl Into<Problem>) -> Error {
        Error { problem: problem.into(), place: Box::new(self.place(at)) }
    }

    /// The place at byte offset `at`.
    pub fn place(&self, at: usize) -> Place {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(at));
        let breaks = before.matches(['\r', '\n']).count() - before.matches("\r\n").count();
        let before = before.rsplit(['\r', '\n']).next().unwrap_or_default();
        let after = after.split(['\r', '\n']).next().unwrap_or_default();

        let lead = match before.char_indices().nth_back(CONTEXT) {
            Some((cut, _)) => format!("...{}", escape(&before[cut..])),
            None => escape(before),
        };
        Place {
            path: self.path.clone(),
            line: breaks + 1,
            column: before.chars().count() + 1,
            indent: lead.chars().count(),
            snippet: lead + &excerpt(after),
        }
    }
}

/// A place in a file or a label. Lines and columns count characters, from 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub path: PathBuf,
    pub line: usize,
    pub column: usize,
    snippet: String,
    /// How many characters of the snippet come before the place.
    indent: usize,
}

impl Place {
    /// The place at byte offset `at` of `text`, for the files that a configuration refers to.
    pub fn new(path: &Path, text: &str, at: usize) -> Self {
        Source { path: path.into(), text: text.into() }.place(at)
    }

    /// `path:line:column: message` and a snippet, as an [`Error`] displays.
    pub fn describe(&self, message: &str) -> String {
        fmt::from_fn(|f| self.show(f, &message)).to_string()
    }

    pub(crate) fn show(&self, f: &mut fmt::Formatter<'_>, message: &dyn fmt::Display) -> fmt::Result {
        let Self { path, line, column, snippet, indent } = self;
        write!(f, "{}:{line}:{column}: {message}", escape(&path.to_string_lossy()))?;
        if snippet.trim().is_empty() {
            return Ok(());
        }
        let width = line.to_string().len();
        write!(f, "\n {line} | {snippet}\n {:width$} | {:indent$}^", "", "")
    }
}

/// The start of untrusted text, safe to put in a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(CONTEXT) {
        Some((cut, _)) => format!("{}...", escape(&text[..cut])),
        None => escape(text),
    }
}

/// Escapes whatever could move the cursor, hide in the text or reorder it.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '\t' => escaped.push_str("  "),
            '"' | '\'' | '\\' => escaped.push(c),
            _ => escaped.extend(c.escape_debug()),
        }
    }
    escaped
}
