//! Hides values in what a server sends. Lengths never change, so any framing inside stays whole.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// Messages end in so few of a value's first bytes by chance, and their reader may wait for them.
const HARMLESS_START: usize = 3;

/// The spellings in which values may come back.
pub struct Mask(Vec<Finder<'static>>);

impl Mask {
    pub fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all: Vec<_> =
            values.into_iter().flat_map(spellings).filter(|text| !text.is_empty()).collect();
        all.sort();
        all.dedup();
        Self(all.iter().map(|text| Finder::new(text).into_owned()).collect())
    }

    pub fn hide(&self, bytes: &[u8]) -> Vec<u8> {
        let mut hidden = bytes.to_vec();
        self.blot(bytes, &mut hidden);
        hidden
    }

    /// For text whose case was lost on the way.
    pub fn is_in_any_case(&self, bytes: &[u8]) -> bool {
        self.spellings().any(|text| bytes.windows(text.len()).any(|part| part.eq_ignore_ascii_case(text)))
    }

    fn blot(&self, original: &[u8], copy: &mut [u8]) {
        for finder in &self.0 {
            // One that ends as it begins can overlap itself.
            let next = |from: usize| Some(from + finder.find(&original[from..])?);
            for start in std::iter::successors(next(0), |start| next(start + 1)) {
                copy[start..][..finder.needle().len()].fill(b'*');
            }
        }
    }

    fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(Finder::needle)
    }
}

fn spellings(value: &str) -> Vec<String> {
    let json = value.replace('\\', "\\\\").replace('"', "\\\"");
    let url = utf8_percent_encode(value, URL_ESCAPED).to_string();
    let mut all = vec![
        value.into(),
        // JSON as PHP, Go, Gson and .NET write it.
        json.replace('/', "\\/"),
        escape(&json, |it| "<>&".contains(it), |code| format!("\\u{code:04x}")),
        escape(&json, |it| "<>&'=".contains(it), |code| format!("\\u{code:04x}")),
        escape(&json, |it| "<>&'+`".contains(it), |code| format!("\\u{code:04X}")),
        json,
        // A URL's path, a form, and either case of the digits.
        url.replace("%2F", "/"),
        url.replace("%20", "+"),
        escape(value, |it| !it.is_alphanumeric() && !"-_.~".contains(it), |code| format!("%{code:02x}")),
        url,
    ];
    // Base64 depends on how much comes before. The characters at the edges depend on the neighbours too.
    for before in 0..3 {
        let bytes = [&[0; 2][..before], value.as_bytes()].concat();
        let own = (before * 8).div_ceil(6)..bytes.len() * 8 / 6;
        for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
            all.extend(engine.encode(&bytes).get(own.clone()).map(String::from));
        }
    }
    all
}

fn escape(text: &str, is_special: fn(char) -> bool, spell: fn(u32) -> String) -> String {
    text.chars().map(|it| if is_special(it) { spell(it.into()) } else { it.into() }).collect()
}

/// Masks bytes that arrive in pieces.
pub struct Masker {
    mask: Rc<Mask>,
    /// The latest bytes as they came: enough to hold the start of any spelling.
    recent: Vec<u8>,
    /// The end of `recent` that is not yet passed on, masked so far.
    held: Vec<u8>,
}

impl Masker {
    pub fn new(mask: Rc<Mask>) -> Self {
        Self { mask, recent: Vec::new(), held: Vec::new() }
    }

    /// Gives what can be passed on. It holds the end of the last line back whatever that says: otherwise a
    /// box that has its guesses echoed could read a value, byte by byte, from the sizes of the pieces.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let passed = self.recent.len() - self.held.len();
        let mut masked = [&self.recent[..passed], &self.held, bytes].concat();
        self.recent.extend(bytes);
        self.mask.blot(&self.recent, &mut masked);
        let reach = self.mask.spellings().map(|text| text.len() - 1).max().unwrap_or(0);
        self.recent = self.recent.split_off(self.recent.len().saturating_sub(reach));
        self.held = masked.split_off(passed);
        // A value fits in a header, so it has no line break.
        self.release_all_but(self.recent.iter().rev().take_while(|byte| **byte != b'\n').count())
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// The server has paused. Gives all but what looks like the start of a value.
    pub fn pause(&mut self) -> Vec<u8> {
        let begun = |text: &[u8]| {
            (HARMLESS_START + 1..text.len()).rev().find(|length| self.recent.ends_with(&text[..*length]))
        };
        self.release_all_but(self.mask.spellings().filter_map(begun).max().unwrap_or(0))
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release_all_but(0)
    }

    fn release_all_but(&mut self, count: usize) -> Vec<u8> {
        let kept = self.held.split_off(self.held.len().saturating_sub(count));
        std::mem::replace(&mut self.held, kept)
    }
}
