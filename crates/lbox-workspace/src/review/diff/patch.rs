//! One file's part of a patch, in git's format. No I/O.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use sha1::{Digest, Sha1};
use similar::{Algorithm, ChangeTag, DiffOp, capture_diff_slices_deadline, group_diff_ops};

use super::binary;
use crate::review::Mode;

const CONTEXT: usize = 3;
/// After this, a diff is still right but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(2);
/// How far git looks for a zero byte.
const SNIFFED: usize = 8000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// Binary files are only named. Whoever prints the patch escapes it.
    Person,
    /// Binary files are included. So is, in that form, text that could act on a terminal down the pipe.
    Program,
}

#[derive(Debug)]
pub(super) struct Side<'a> {
    pub path: &'a Path,
    pub mode: Mode,
    /// `None` if it is too large.
    pub content: Option<Vec<u8>>,
}

#[derive(Debug, Default)]
pub struct Patch {
    pub text: Vec<u8>,
    pub insertions: usize,
    pub deletions: usize,
    pub is_binary: bool,
    /// The text names the file, and lacks its content.
    pub is_too_large: bool,
}

impl Patch {
    pub(super) fn new(old: Option<&Side>, new: Option<&Side>, likeness: Option<u64>, reader: Reader) -> Self {
        let mut patch = Self::default();
        match (old, new) {
            (Some(from), Some(to)) if (from.mode == Mode::Symlink) != (to.mode == Mode::Symlink) => {
                patch.add(old, None, None, reader);
                patch.add(None, new, None, reader);
            }
            _ => patch.add(old, new, likeness, reader),
        }
        patch
    }

    fn line(&mut self, line: String) {
        self.text.extend(line.bytes().chain([b'\n']));
    }

    fn add(&mut self, old: Option<&Side>, new: Option<&Side>, likeness: Option<u64>, reader: Reader) {
        let (Some(from), Some(to)) = (old.or(new), new.or(old)) else { return };
        self.line(format!("diff --git {} {}", quote("a/", from.path), quote("b/", to.path)));
        let (before, after) = (octal(from.mode), octal(to.mode));
        let mut same_mode = String::new();
        match (old, new) {
            (None, _) => self.line(format!("new file mode {after}")),
            (_, None) => self.line(format!("deleted file mode {before}")),
            _ if before != after => self.line(format!("old mode {before}\nnew mode {after}")),
            _ => same_mode = format!(" {after}"),
        }
        if let Some(percent) = likeness {
            let (from, to) = (quote("", from.path), quote("", to.path));
            self.line(format!("similarity index {percent}%\nrename from {from}\nrename to {to}"));
        }

        let label =
            |prefix, side: Option<&Side>| side.map_or("/dev/null".into(), |side| quote(prefix, side.path));
        let (old_label, new_label) = (label("a/", old), label("b/", new));
        let differ = format!("Binary files {old_label} and {new_label} differ");
        let (Some(before), Some(after)) = (content(old), content(new)) else {
            (self.is_binary, self.is_too_large) = (true, true);
            return self.line(differ);
        };
        let (old_id, new_id) = (blob_id(old.map(|_| before)), blob_id(new.map(|_| after)));
        if old_id == new_id {
            return;
        }
        let has_zero = |content: &[u8]| content.iter().take(SNIFFED).any(|byte| *byte == 0);
        let hunks = (!has_zero(before) && !has_zero(after)).then(|| self.hunks(before, after));
        self.is_binary |= hunks.is_none();
        let hunks = hunks.filter(|hunks| reader == Reader::Person || !has_controls(hunks));
        // Git takes a binary patch only with whole ids.
        let digits = if hunks.is_none() && reader == Reader::Program { old_id.len() } else { 7 };
        self.line(format!("index {}..{}{same_mode}", &old_id[..digits], &new_id[..digits]));
        match (hunks, reader) {
            (Some(hunks), _) if hunks.is_empty() => {}
            (Some(hunks), _) => {
                let end = |label: &str| if label.contains(' ') { "\t" } else { "" };
                self.line(format!("--- {old_label}{}\n+++ {new_label}{}", end(&old_label), end(&new_label)));
                self.text.extend(hunks);
            }
            (None, Reader::Person) => self.line(differ),
            (None, Reader::Program) => self.text.extend(binary::literal(after)),
        }
    }

    /// `similar` would end a line at a lone carriage return too, which git does not.
    fn hunks(&mut self, before: &[u8], after: &[u8]) -> Vec<u8> {
        let [old, new] =
            [before, after].map(|text| text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
        let steps =
            capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
        let mut text = Vec::new();
        for hunk in group_diff_ops(steps, CONTEXT) {
            let (old_start, new_start) = match hunk.first() {
                Some(DiffOp::Equal { old_index, new_index, .. }) => (*old_index, *new_index),
                _ => (0, 0),
            };
            let old_range = range(old_start, hunk.iter().map(|step| step.old_range().len()).sum());
            let new_range = range(new_start, hunk.iter().map(|step| step.new_range().len()).sum());
            text.extend(format!("@@ -{old_range} +{new_range} @@\n").bytes());
            for line in hunk.iter().flat_map(|step| step.iter_changes(&old, &new)) {
                self.insertions += usize::from(line.tag() == ChangeTag::Insert);
                self.deletions += usize::from(line.tag() == ChangeTag::Delete);
                text.extend(line.tag().to_string().bytes());
                text.extend(line.value());
                if !line.value().ends_with(b"\n") {
                    text.extend(b"\n\\ No newline at end of file\n");
                }
            }
        }
        text
    }
}

fn content<'a>(side: Option<&'a Side>) -> Option<&'a [u8]> {
    side.map_or(Some(&[]), |side| side.content.as_deref())
}

fn range(start: usize, length: usize) -> String {
    match length {
        0 => format!("{start},0"),
        1 => (start + 1).to_string(),
        _ => format!("{},{length}", start + 1),
    }
}

fn octal(mode: Mode) -> &'static str {
    match mode {
        Mode::File => "100644",
        Mode::Executable => "100755",
        Mode::Symlink => "120000",
    }
}

fn blob_id(content: Option<&[u8]>) -> String {
    let Some(content) = content else { return "0".repeat(40) };
    hex::encode(Sha1::new_with_prefix(format!("blob {}\0", content.len())).chain_update(content).finalize())
}

fn has_controls(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).replace("\r\n", "\n");
    text.chars().any(|c| c.is_control() && !matches!(c, '\n' | '\t' | '\x0c'))
}

/// As git writes a name: in quotes, with C's escapes, unless it is plain ASCII.
fn quote(prefix: &str, path: &Path) -> String {
    let escape = |byte: &u8| match byte {
        b'"' | b'\\' | b'\t' | b'\n' | b'\r' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = path.as_os_str().as_bytes().iter().map(escape).collect();
    if name.contains('\\') { format!("\"{prefix}{name}\"") } else { format!("{prefix}{name}") }
}
