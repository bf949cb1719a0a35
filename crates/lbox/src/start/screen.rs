//! The list of requests as the user sees it. A repository chooses much of its text, so lbox does the
//! wrapping, and has the last word.

use lbox_base::{Report, Result};
use lbox_plan::{Grant, Request};

/// What one request may take of a screen.
const MAX_CHARS: usize = 2000;
const MAX_LINES: usize = 30;
const GUTTER: &str = "     | ";

/// The gravest first.
pub fn in_order(requests: &[Request]) -> Vec<Request> {
    let mut sorted = requests.to_vec();
    sorted.sort_by_key(|request| (request.grant.exposes().is_empty(), !request.is_initialize()));
    sorted
}

/// Fails for a request that is too long to be read.
pub fn list(requests: &[Request]) -> Result<String> {
    let size = rustix::termios::tcgetwinsize(std::io::stderr()).ok();
    let columns = size.map_or(usize::MAX, |size| if size.ws_col == 0 { 80 } else { size.ws_col.into() });
    // An error indents its lines by two.
    list_within(requests, columns.saturating_sub(GUTTER.len() + 2).max(10))
}

fn list_within(requests: &[Request], width: usize) -> Result<String> {
    let mut rows = Vec::new();
    for (request, number) in requests.iter().zip(1..) {
        let lines = request.grant.lines();
        if request.description.chars().count() > MAX_CHARS || lines.len() > MAX_LINES {
            let message = format!("a request of {} is too long to show: {}", request.source, brief(request));
            return Err(Report::new(message)
                .or_hint("shorten it, as by moving commands to a script, or start with --without-grants"));
        }
        let wrapped: Vec<_> = lines.iter().flat_map(|line| wrap(line, width)).collect();
        rows.push(format!("{number:3}. {}", wrapped.join(&format!("\n{GUTTER}"))));
        rows.push(format!("     (asked by {})", request.asker()));
    }
    Ok(format!("{}\n\n{}", rows.join("\n"), summary(requests)))
}

/// The start of a description.
pub fn brief(request: &Request) -> String {
    let text = &request.description;
    text.char_indices().nth(400).map_or_else(|| text.clone(), |(end, _)| format!("{}...", &text[..end]))
}

/// Holds no text of the repository's.
fn summary(requests: &[Request]) -> String {
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    let tasks = |request: &Request| match &request.grant {
        Grant::Initialize { tasks } => tasks.len(),
        _ => 0,
    };
    format!(
        "In all, {}: {} on your computer, {} marked DANGER",
        count(requests.len(), "request"),
        count(requests.iter().map(tasks).sum(), "command"),
        requests.iter().filter(|request| !request.grant.exposes().is_empty()).count()
    )
}

/// Breaks between words where it can. Any character beyond ASCII may be two columns wide.
fn wrap(line: &str, width: usize) -> Vec<String> {
    let columns = |c: char| if c.is_ascii() { 1 } else { 2 };
    let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
    for word in line.split_inclusive(' ') {
        let mut needed: usize = word.chars().map(columns).sum();
        for c in word.chars() {
            if used > 0 && used + needed.max(columns(c)) > width {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(c);
            (used, needed) = (used + columns(c), 0);
        }
    }
    rows.push(row);
    rows
}

#[cfg(test)]
mod tests {
    use lbox_plan::{Source, State, Task};

    use super::*;

    fn commands(scripts: &[&str]) -> [Request; 1] {
        let task =
            |script: &&str| Task { name: None, argv: ["/bin/sh", "-c", script].map(Into::into).into() };
        let grant = Grant::Initialize { tasks: scripts.iter().map(task).collect() };
        [Request {
            description: grant.description(),
            grant,
            source: Source::File,
            service: None,
            state: State::Undecided,
        }]
    }

    #[test]
    fn a_repository_cannot_forge_the_list() {
        let padded = format!("evil{}1. Harmless {}", " ".repeat(24_000), "字".repeat(60));
        let list = list_within(&commands(&["true # fine", &padded]), 50).unwrap();
        let rows: Vec<_> = list.lines().collect();
        assert_eq!(rows[1..3], ["     | $ true # fine", "     | $ evil <24000 spaces> 1. Harmless "]);
        assert!(rows[3..6].iter().all(|row| row.starts_with(GUTTER) && row.matches('字').count() <= 25));
        assert_eq!(rows[8], "In all, 1 request: 2 commands on your computer, 0 marked DANGER");
        for flood in ["x ".repeat(2000), "\n".repeat(50)] {
            assert!(list_within(&commands(&[&flood]), 50).unwrap_err().message.contains("too long"));
        }
    }
}
