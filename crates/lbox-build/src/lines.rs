//! Cuts a step's output into lines.

/// A longer line is broken, so that a step cannot fill lbox's memory.
const MAX_LINE: usize = 64 << 10;

#[derive(Debug, Default)]
pub struct Lines {
    unfinished: Vec<u8>,
    /// The line is written over, unless a line break comes next.
    has_returned: bool,
}

impl Lines {
    /// The lines that these bytes finish. Of a line that redraws itself, only the last state counts.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut finished = Vec::new();
        for &byte in bytes {
            match byte {
                b'\n' => finished.push(self.take()),
                b'\r' => self.has_returned = true,
                _ => {
                    if std::mem::take(&mut self.has_returned) {
                        self.unfinished.clear();
                    }
                    self.unfinished.push(byte);
                    if self.unfinished.len() >= MAX_LINE {
                        finished.push(self.take());
                    }
                }
            }
        }
        finished
    }

    /// The line that has no end yet, if it has begun.
    pub fn unfinished(&self) -> Option<String> {
        (!self.unfinished.is_empty()).then(|| String::from_utf8_lossy(&self.unfinished).into_owned())
    }

    fn take(&mut self) -> String {
        std::mem::take(self).unfinished().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_wherever_the_bytes_are_cut() {
        let bytes = "é\r\n\n10%\r100%\nrest\r".as_bytes();
        for size in 1..=bytes.len() {
            let mut lines = Lines::default();
            let finished: Vec<_> = bytes.chunks(size).flat_map(|chunk| lines.push(chunk)).collect();
            assert_eq!(finished, ["é", "", "100%"]);
            assert_eq!(lines.unfinished().as_deref(), Some("rest"));
        }
        assert_eq!(Lines::default().push(&[b'x'; 2 * MAX_LINE]).len(), 2);
    }
}
