//! Shows a build as it runs: a line for each step, and its output behind a margin. On a terminal,
//! the running steps stay below that, with their times.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use lbox_base::text;
use lbox_build::{Heading, Progress};

use crate::output;
use crate::process::show_line;

/// A step that ends sooner gets no line about its end, and none below the output.
const SLOW: Duration = Duration::from_secs(1);
const MAX_HEADING: usize = 160;

#[derive(Debug)]
pub struct Display {
    is_live: bool,
    /// By number.
    running: BTreeMap<usize, Running>,
    /// The step that the last line was about.
    last: usize,
    /// How many rows at the bottom are to be drawn again.
    rows: usize,
}

#[derive(Debug)]
struct Running {
    heading: String,
    status: String,
    since: Instant,
}

impl Default for Display {
    fn default() -> Self {
        Self { is_live: output::has_color(), running: BTreeMap::new(), last: 0, rows: 0 }
    }
}

impl Display {
    fn erase(&mut self) {
        if self.rows > 0 {
            output::to_stderr(&format!("\r\x1b[{}A\x1b[J", std::mem::take(&mut self.rows)));
        }
    }

    fn say(&mut self, step: Heading, words: &str) {
        self.erase();
        self.last = step.number;
        output::step(format!("{} {words}", label(step)));
    }
}

impl Progress for Display {
    fn notice(&mut self, text: &str) {
        output::notice(text);
    }

    fn started(&mut self, step: Heading) {
        let words = shorten(&text::one_line(&one_row(&step.origin.text)), MAX_HEADING);
        self.say(step, &words);
        let heading = format!("{} {words}", label(step));
        self.running.insert(step.number, Running { heading, status: String::new(), since: Instant::now() });
    }

    fn line(&mut self, step: Heading, line: &str) {
        self.erase();
        let is_alone = self.running.len() == 1 && self.last == step.number;
        show_line((!is_alone).then(|| name(step)).as_deref(), line);
        self.status(step, "");
    }

    fn status(&mut self, step: Heading, line: &str) {
        if let Some(running) = self.running.get_mut(&step.number) {
            running.status = text::with_colors(line, false).replace('\t', " ");
        }
    }

    fn finished(&mut self, step: Heading) {
        let took = self.running.remove(&step.number).map(|running| running.since.elapsed());
        if let Some(took) = took.filter(|took| *took >= SLOW) {
            self.say(step, &format!("done in {:.1} s", took.as_secs_f32()));
        }
    }

    fn stopped(&mut self, step: Heading) {
        self.running.remove(&step.number);
        self.erase();
    }

    fn tick(&mut self) {
        if !self.is_live {
            return;
        }
        let size = rustix::termios::tcgetwinsize(std::io::stderr()).ok().filter(|size| size.ws_col > 0);
        let (columns, rows) = size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()));
        let slow = self.running.values().filter(|running| running.since.elapsed() >= SLOW);
        let shown = slow.flat_map(|Running { heading, status, since }| {
            let status = (!status.is_empty()).then(|| format!("  | {status}"));
            [format!("{:3} s {heading}", since.elapsed().as_secs())].into_iter().chain(status)
        });
        let shown: Vec<_> = shown
            .take(rows / 2usize)
            .map(|row| format!("\x1b[2m{}\x1b[0m\n", shorten(&row, columns)))
            .collect();
        self.erase();
        self.rows = shown.len();
        output::to_stderr(&shown.concat());
    }
}

/// As in `compile 3/7`.
fn name(step: Heading) -> String {
    let stage = step.stage.map(|stage| format!("{} ", shorten(stage, 24))).unwrap_or_default();
    format!("{stage}{}/{}", step.number, step.total)
}

fn label(step: Heading) -> String {
    format!("[{}]", text::one_line(&name(step)))
}

/// An instruction without its line breaks and continuation marks.
fn one_row(instruction: &str) -> String {
    instruction.split_whitespace().filter(|word| *word != "\\").collect::<Vec<_>>().join(" ")
}

/// Keeps it narrower than `columns`. Any character beyond ASCII may be two columns wide.
fn shorten(row: &str, columns: usize) -> String {
    let mut used = 0;
    let is_too_far = |c: char| {
        used += if c.is_ascii() { 1 } else { 2 };
        used + "...".len() >= columns
    };
    row.find(is_too_far).map_or_else(|| row.to_owned(), |end| format!("{}...", &row[..end]))
}
