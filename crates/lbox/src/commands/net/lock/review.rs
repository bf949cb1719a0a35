//! Which of the destinations that a box has seen go on its allowlist.

use std::collections::BTreeSet;

use indicatif::HumanBytes;
use lbox_audit::Seen;
use lbox_base::{Report, Result};
use lbox_net::{Destination, Policy, Transport, Verdict};
use serde::Serialize;

use crate::output;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    Keep,
    Drop,
    /// The policy refuses it, or always did. Only the user's pick puts it on the list.
    Refused,
}

#[derive(Debug, Serialize)]
pub struct Candidate {
    pub rule: String,
    pub choice: Choice,
    #[serde(skip)]
    pub destination: Destination,
    #[serde(flatten)]
    seen: Seen,
}

#[derive(Debug, Serialize)]
pub struct Review(pub Vec<Candidate>);

impl Review {
    /// By itself it keeps only what was reached and still can be, so a lock never opens anything.
    pub fn new(seen: Vec<Seen>, policy: &Policy, dropped_earlier: &BTreeSet<String>) -> Self {
        let candidate = |seen: Seen| {
            let destination = destination(&seen)?;
            let rule = destination.to_string();
            let choice = if dropped_earlier.contains(&rule) {
                Choice::Drop
            } else if seen.connections == 0 || policy.explain(&destination).verdict == Verdict::Deny {
                Choice::Refused
            } else {
                Choice::Keep
            };
            Some(Candidate { rule, choice, destination, seen })
        };
        let mut candidates: Vec<_> = seen.into_iter().filter_map(candidate).collect();
        candidates.sort_by_key(|candidate| candidate.choice == Choice::Refused);
        Self(candidates)
    }

    pub fn chosen(&self, choice: Choice) -> impl Iterator<Item = &Candidate> {
        self.0.iter().filter(move |candidate| candidate.choice == choice)
    }

    pub fn rules(&self, choice: Choice) -> Vec<String> {
        self.chosen(choice).map(|candidate| candidate.rule.clone()).collect()
    }

    /// `wanted` is a host, for all its ports, or one destination.
    pub fn choose(&mut self, wanted: &str, choice: Choice) -> Result<()> {
        let port = wanted.parse::<lbox_net::Rule>()?.port();
        let wanted: Destination = wanted.parse()?;
        let is_meant = |it: &Destination| *it == wanted || port.is_none() && it.host == wanted.host;
        if !self.0.iter().any(|candidate| is_meant(&candidate.destination)) {
            let named = if port.is_some() { wanted.to_string() } else { wanted.host.to_string() };
            let report = Report::new(format!("the box has not connected to {named}"));
            return Err(report.or_hint("`lbox net lock --dry-run` lists what it has"));
        }
        self.0.iter_mut().filter(|it| is_meant(&it.destination)).for_each(|it| it.choice = choice);
        Ok(())
    }

    pub fn show(&self) -> Result<()> {
        let row = |(Candidate { rule, choice, seen, .. }, number): (&Candidate, usize)| {
            let choice = match choice {
                Choice::Keep => "keep",
                Choice::Drop => "dropped",
                Choice::Refused => "refused",
            };
            let [sent, received] = [seen.sent, seen.received].map(|bytes| HumanBytes(bytes).to_string());
            [number.to_string(), choice.into(), rule.clone(), seen.connections.to_string(), sent, received]
        };
        let header = ["#", "CHOICE", "DESTINATION", "CONNECTIONS", "SENT", "RECEIVED"];
        output::table(header, self.0.iter().zip(1..).map(row))
    }

    /// Lets the user change the choices until they agree.
    pub fn ask(&mut self) -> Result<()> {
        self.show()?;
        loop {
            let kept = self.chosen(Choice::Keep).count();
            let question = format!(
                "Allow only the {kept} marked keep? [y]es, numbers such as 1 3-5 to switch, or Enter to cancel:"
            );
            match output::ask(&question)?.as_str() {
                "y" | "yes" => return Ok(()),
                "" | "n" | "no" => {
                    return Err(Report::new("nothing was locked").or_hint("run the command again to answer"));
                }
                answer => match parse_numbers(answer, self.0.len()) {
                    Some(numbers) => self.switch(&numbers)?,
                    None => output::notice(format!("the numbers go from 1 to {}", self.0.len())),
                },
            }
        }
    }

    fn switch(&mut self, numbers: &BTreeSet<usize>) -> Result<()> {
        for number in numbers {
            let choice = &mut self.0[number - 1].choice;
            *choice = if *choice == Choice::Keep { Choice::Drop } else { Choice::Keep };
        }
        self.show()
    }
}

/// The box chose the host's name, so anything but one plain host, such as a wildcard, is left out.
fn destination(seen: &Seen) -> Option<Destination> {
    let Seen { host, port, transport, .. } = seen;
    let text = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let transport = if *transport == lbox_audit::Transport::Udp { Transport::Udp } else { Transport::Tcp };
    Some(Destination { transport, ..text.parse().ok()? })
}

fn parse_numbers(answer: &str, count: usize) -> Option<BTreeSet<usize>> {
    let mut numbers = BTreeSet::new();
    for word in answer.split([' ', ',']).filter(|word| !word.is_empty()) {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let number = |text: &str| text.parse().ok().filter(|number| (1..=count).contains(number));
        numbers.extend(Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())?);
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unclear_answer_switches_nothing() {
        assert_eq!(parse_numbers("1, 3-4 4", 4), Some([1, 3, 4].into()));
        for answer in ["0", "1 5", "3-2", "-1", "2-", "yes please"] {
            assert_eq!(parse_numbers(answer, 4), None, "{answer}");
        }
    }

    #[test]
    fn only_single_hosts_that_are_open_are_kept() {
        let seen =
            ["a.example", "2001:db8::1", "*.example", "0.0.0.0/0", "a\n.example", "10.0.0.1", "b.example"];
        let seen = seen.map(|host| {
            let transport = lbox_audit::Transport::Tcp;
            Seen {
                connections: 1,
                ..Seen::now(lbox_audit::Destination { host: host.into(), port: 22, transport })
            }
        });
        let review = Review::new(seen.into(), &Policy::default(), &["b.example:22".into()].into());
        assert_eq!(review.rules(Choice::Keep), ["a.example:22", "[2001:db8::1]:22"]);
        assert_eq!(review.rules(Choice::Refused), ["10.0.0.1:22"]);
        assert_eq!(review.rules(Choice::Drop), ["b.example:22"]);
    }
}
