//! Text from a box on its way to a terminal.

#[path = "../../crates/lbox-audit/src/entry.rs"]
mod entry;
#[path = "../../crates/lbox-build/src/lines.rs"]
mod lines;

use std::time::UNIX_EPOCH;

use entry::Entry;
use lbox_base::text;
use lines::Lines;

use crate::input::{assert_inert, parts, pieces};

pub fn escaping(data: &[u8]) {
    let [raw] = parts(data);
    assert_inert(text::one_line(&raw), "");
    assert_inert(text::lines(&raw), "\n\t");
    assert_inert(text::with_colors(&raw, false), "\t");

    let colored = text::with_colors(&raw, true);
    assert_inert(&colored, "\t\x1b");
    for sequence in colored.split('\x1b').skip(1) {
        let parameters = sequence.strip_prefix('[').expect("a control sequence");
        let end = parameters.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        assert!(end.starts_with('m'), "{colored:?}");
    }

    let json = text::json(&serde_json::Value::from(&*raw).to_string());
    assert_inert(&json, "");
    assert_eq!(serde_json::from_str(&json).ok(), Some(raw));

    let mut lines = Lines::default();
    let cut: Vec<_> = pieces(data).flat_map(|piece| lines.push(piece)).collect();
    assert_eq!(cut, Lines::default().push(data));
}

/// Any line of a box's record can be shown, and its event can be written again.
pub fn audit_line(data: &[u8]) {
    let [text] = parts(data);
    let entry = Entry::parse(text.lines().next().unwrap_or_default(), UNIX_EPOCH);
    assert_inert(&entry, "");
    assert_inert(entry.to_json(), "");
    if let Ok(event) = &entry.event {
        let line = entry::encode(event, entry.time).expect("an event can be written");
        assert_eq!(Entry::parse(&line, UNIX_EPOCH).event.map(|it| it.kind()), Ok(event.kind()));
    }
}
