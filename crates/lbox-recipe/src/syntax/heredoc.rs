//! `<<NAME`, and the lines that follow up to `NAME`.

use lbox_base::Result;

use super::{Lines, words};
use crate::error::{fault, quoted};

#[derive(Debug, Clone)]
pub struct Heredoc {
    /// The word that opens it, such as `<<-"EOF"`.
    pub marker: String,
    pub name: String,
    /// Quotes around the name keep variables as they are.
    pub is_quoted: bool,
    strips_tabs: bool,
    /// As written.
    body: String,
}

impl Heredoc {
    /// Reads the body of each heredoc that `arguments` opens.
    pub fn read_all(arguments: &str, lines: &mut Lines) -> Result<Vec<Self>> {
        let mut heredocs = Vec::new();
        // In `$((1 << 2))` it is a shift.
        let mut in_arithmetic = false;
        for word in Self::words(arguments, '\\') {
            if !in_arithmetic && let Some(mut heredoc) = Self::opened_by(&word) {
                heredoc.read_body(lines)?;
                heredocs.push(heredoc);
            }
            in_arithmetic = (in_arithmetic || word.contains("$((")) && !word.contains("))");
        }
        Ok(heredocs)
    }

    /// Splits `text` so that `<< NAME` is one word.
    pub fn words(text: &str, escape: char) -> Vec<String> {
        let mut joined: Vec<String> = Vec::new();
        for word in words::split(text, escape) {
            match joined.last_mut() {
                Some(last) if matches!(after_arrows(last), Some("" | "-")) => *last += &format!(" {word}"),
                _ => joined.push(word),
            }
        }
        joined
    }

    fn opened_by(word: &str) -> Option<Self> {
        let rest = after_arrows(word)?;
        let written = rest.strip_prefix('-').unwrap_or(rest).trim_start();
        let name = words::unquote(written, '\\');
        (!name.is_empty() && !name.contains('<')).then(|| Self {
            marker: word.into(),
            is_quoted: name != written,
            name,
            strips_tabs: rest.starts_with('-'),
            body: String::new(),
        })
    }

    fn read_body(&mut self, lines: &mut Lines) -> Result<()> {
        for line in lines {
            if self.stripped(line) == self.name {
                return Ok(());
            }
            self.body.extend([line, "\n"]);
        }
        let hint = format!("end it with a line that has only {}, with no spaces around", quoted(&self.name));
        Err(fault(format!("the heredoc {} never ends", quoted(&self.marker)), hint))
    }

    fn stripped<'a>(&self, line: &'a str) -> &'a str {
        if self.strips_tabs { line.trim_start_matches('\t') } else { line }
    }

    pub fn content(&self) -> String {
        self.body.split_inclusive('\n').map(|line| self.stripped(line)).collect()
    }

    /// `line` and its heredocs, for a shell or a later build to read again.
    pub fn append_all(line: &str, heredocs: &[Self]) -> String {
        heredocs.iter().fold(line.to_owned(), |text, heredoc| text + "\n" + &heredoc.body + &heredoc.name)
    }
}

/// What follows `<<` or, with a descriptor, `3<<`.
fn after_arrows(word: &str) -> Option<&str> {
    word.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix("<<")
}
