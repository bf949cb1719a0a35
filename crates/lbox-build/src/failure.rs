//! Words for a step that failed.

use lbox_base::{Report, text};
use lbox_net::Refusal;
use lbox_recipe::Origin;
use lbox_runtime::init::Exit;

use crate::run::Ended;

/// A heredoc may be a whole script.
const MAX_INSTRUCTION_LINES: usize = 12;
const MAX_REFUSALS: usize = 3;

pub fn of_command(ended: &Ended) -> Report {
    let message = match ended.exit {
        Exit::Code(code) => format!("the step failed with exit status {code}"),
        Exit::Signal(signal) => format!("the step was ended by signal {signal}"),
    };
    let mut report = with_refusals(Report::new(message), &ended.refusals);
    for reached in &ended.limits_reached {
        report.message += &format!("\n{reached}");
        report.hint = reached.hint.clone().or(report.hint);
    }
    report
}

/// What the gateway refused is the likeliest cause, so its hint comes first.
pub fn with_refusals(mut report: Report, refusals: &[Refusal]) -> Report {
    let latest = || refusals.iter().rev().take(MAX_REFUSALS);
    for Refusal { destination, reason, .. } in latest() {
        report.message += &format!("\nthe gateway refused {destination}: {reason}");
    }
    if let Some(command) = latest().find_map(Refusal::command) {
        report.hint = Some(format!("if the step needs it, run `{command}` and build again"));
    }
    report
}

/// The place and the cause, then the instruction, then the end of its output.
pub fn explain(origin: &Origin, report: Report, last_lines: &[String]) -> Report {
    let mut report = report.during(text::one_line(&origin.place));
    let mut instruction = origin.text.lines();
    for line in instruction.by_ref().take(MAX_INSTRUCTION_LINES) {
        report.message += &format!("\n> {line}");
    }
    if instruction.next().is_some() {
        report.message += "\n> ...";
    }
    for line in last_lines {
        report.message += &format!("\n| {}", text::with_colors(line, false));
    }
    report.or_hint("the steps before it are kept, so the next build goes on from this one")
}
