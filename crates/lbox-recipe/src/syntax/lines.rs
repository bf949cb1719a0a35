//! The lines of a file, and the joining of continued ones.

use std::ops::Range;

#[derive(Clone)]
pub struct Lines<'a> {
    text: &'a str,
    /// What has been read since [`Self::begin`].
    span: Range<usize>,
    /// How many lines have been read.
    count: usize,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, span: 0..0, count: 0 }
    }

    /// Starts a new span at the next line, and gives that line's number.
    pub fn begin(&mut self) -> usize {
        self.span.start = self.span.end;
        self.count + 1
    }

    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.clone().next()
    }

    pub fn skip_comments(&mut self) {
        while self.peek().map(str::trim_start).is_some_and(|line| line.is_empty() || line.starts_with('#')) {
            self.next();
        }
    }

    /// The next line with those that continue it, less the comments and empty lines among them.
    pub fn joined(&mut self, escape: char) -> String {
        let mut joined = String::new();
        while let Some(line) = self.next() {
            let continued = line.trim_end_matches([' ', '\t']).strip_suffix(escape);
            match continued.filter(|start| !start.ends_with(escape)) {
                Some(start) => joined += start,
                None => return joined + line,
            }
            self.skip_comments();
        }
        joined
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let line = self.text[self.span.end..].split_inclusive('\n').next()?;
        self.span.end += line.len();
        self.count += 1;
        Some(line.trim_end_matches(['\r', '\n']))
    }
}
