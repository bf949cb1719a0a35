//! What the console shows. Everything scrolls but the last line, which is redrawn.

use std::path::Path;
use std::time::Instant;

use lbox_base::text;

use super::prompt::Prompt;
use crate::ask::{MINUTES, Question, Wants};

pub const CLEAR_LINE: &str = "\r\x1b[K";
const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";
const LABEL_WIDTH: usize = 11;

pub struct Style {
    pub width: usize,
    pub has_color: bool,
}

impl Style {
    fn paint(&self, code: &str, text: &str) -> String {
        if self.has_color { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }

    pub fn welcome(&self, host_socket: &Path) -> String {
        let socket = text::one_line(&host_socket.to_string_lossy());
        let title = self.paint(BOLD, "Requests from your boxes appear here.");
        format!("{title}\nA host program asks here too if you give it\nSSH_AUTH_SOCK={socket}\n")
    }

    pub fn note(&self, note: &str, is_good: bool) -> String {
        let time = chrono::Local::now().format("%H:%M:%S").to_string();
        let mark = if is_good { self.paint(GREEN, "+") } else { self.paint(RED, "-") };
        let lines = self.wrap(note, LABEL_WIDTH).join(&format!("\n{:LABEL_WIDTH$}", ""));
        format!("{} {mark} {lines}\n", self.paint(DIM, &time))
    }

    pub fn question(&self, question: &Question) -> String {
        let bar = self.paint(YELLOW, "|");
        let mut shown = String::from("\x07\n");
        for line in self.wrap(&question.headline, 2) {
            shown += &format!("{bar} {}\n", self.paint(BOLD, &line));
        }
        let mut row = |label: &str, value: &str, is_warning| {
            for (index, line) in self.wrap(value, 2 + LABEL_WIDTH).iter().enumerate() {
                let label = format!("{:LABEL_WIDTH$}", if index == 0 { label } else { "" });
                let row = if is_warning {
                    self.paint(RED, &(label + line))
                } else {
                    self.paint(DIM, &label) + line
                };
                shown += &format!("{bar} {row}\n");
            }
        };
        for fact in &question.facts {
            row(&fact.label, &fact.value, fact.is_warning);
        }
        if let Wants::Approval { timed: Some(scope) } = &question.wants {
            row("[t] allows", scope, false);
        }
        shown
    }

    pub fn status(&self, prompt: Option<&Prompt>, now: Instant) -> String {
        let Some(prompt) = prompt else {
            return self.paint(DIM, &self.fit("Waiting.  [r] end approvals and mutes, lock keys  [q] quit"));
        };
        let seconds = prompt.deadline.saturating_duration_since(now).as_millis().div_ceil(1000);
        let is_armed = now >= prompt.armed_at;
        let keys = match &prompt.wants {
            _ if !is_armed => "...".into(),
            Wants::Approval { timed: None } => "[y] allow once  [N] deny  [m] mute: ".into(),
            Wants::Approval { .. } => format!("[y] allow once  [t] for {MINUTES} min  [N] deny  [m] mute: "),
            Wants::Decision => {
                "Allow [y] until it stops [a] always  Deny [N] now [d] always [m] mute: ".into()
            }
            Wants::Passphrase => "Passphrase (not shown; Esc denies): ".into(),
        };
        self.paint(if is_armed { BOLD } else { DIM }, &self.fit(&format!("{seconds:>2}s  {keys}")))
    }

    pub fn awaiting_enter(&self) -> String {
        self.paint(BOLD, &self.fit("The passphrase prompt has closed. Press Enter to go on."))
    }

    /// A line that wraps could not be redrawn.
    fn fit(&self, line: &str) -> String {
        line.chars().take(self.width.saturating_sub(1)).collect()
    }

    /// Left to the terminal, a box's text could wrap into the margin and pose as a label there.
    fn wrap(&self, text: &str, margin: usize) -> Vec<String> {
        let room = self.width.saturating_sub(margin + 1).max(8);
        let text = text::one_line(text);
        let (mut rest, mut lines) = (text.as_str(), Vec::new());
        loop {
            let mut used = 0;
            // No character is wider than two cells.
            let overflows = |c: char| {
                used += if c.is_ascii() { 1 } else { 2 };
                used > room
            };
            let Some(end) = rest.find(overflows) else { break };
            let end = rest[..end].rfind(' ').filter(|blank| *blank > 0).unwrap_or(end);
            lines.push(rest[..end].to_owned());
            rest = rest[end..].trim_start();
        }
        lines.push(rest.to_owned());
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ask::{Fact, quoted};

    #[test]
    fn p14_box_text_never_reaches_the_margin() {
        let facts =
            vec![Fact::new("Subject", quoted("aaaaaaaaaaaaaaaaaaaaaaaa | Key 鍵鍵鍵鍵鍵鍵鍵鍵鍵鍵鍵鍵"))];
        let question = Question { headline: "Box".into(), facts, wants: Wants::Approval { timed: None } };
        let shown = Style { width: 34, has_color: false }.question(&question);
        let expected = [
            "| Subject    \"aaaaaaaaaaaaaaaaaaa",
            "|            aaaaa | Key",
            "|            鍵鍵鍵鍵鍵鍵鍵鍵鍵鍵",
            "|            鍵鍵\"",
        ];
        assert_eq!(shown.lines().skip(2).take(4).collect::<Vec<_>>(), expected);
    }
}
