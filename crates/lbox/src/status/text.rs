//! The status in words, for a person or a coding agent.

use std::time::Duration;

use lbox_net::{Mode, Rule};

use super::{Refused, Status};

const ADVICE: &str = "\
A refusal is this box's network policy, not a fault: do not work around it. Only the user can change
the policy, on the host. If a destination is needed, ask them to run there, in the project's folder:
  lbox net allow HOST:PORT";

impl Status {
    pub(super) fn lines(&self) -> Vec<String> {
        let state = if self.running { "running" } else { "stopped" };
        let mut lines =
            vec![format!("Box: {} ({state})", self.name), format!("Network: {}", describe(self.mode))];
        let mut section = |title: &str, items: Vec<String>| {
            if !items.is_empty() {
                lines.push(format!("\n{title}:"));
                lines.extend(items.iter().map(|item| format!("  {item}")));
            }
        };
        if self.mode != Mode::None {
            section("Allowed", self.allowed());
            section("Denied", listed(&self.deny));
        }
        let secrets =
            self.secrets.iter().map(|it| format!("${} for {}", it.name, listed(&it.hosts).join(", ")));
        section("Secrets (the box has placeholders, which lbox swaps in HTTPS headers)", secrets.collect());
        section("Just refused", self.refused.iter().flat_map(Refused::lines).collect());
        lines.push(format!("\n{ADVICE}"));
        lines
    }

    fn allowed(&self) -> Vec<String> {
        let public = (self.mode == Mode::Open).then(|| "the public internet, over TCP".into());
        let loopback = self.host_loopback.then(|| "every port of host.lbox.internal".into());
        let named = listed(&self.allow).into_iter().chain(self.hosts.iter().cloned());
        or_nothing(public.into_iter().chain(loopback).chain(named).collect())
    }
}

impl Refused {
    fn lines(&self) -> Vec<String> {
        let ago = humantime::format_duration(Duration::from_secs(self.seconds_ago));
        let command = self.command.iter().map(|command| format!("  to allow it, on the host: {command}"));
        [format!("{}, {ago} ago: {}", self.destination, self.reason)].into_iter().chain(command).collect()
    }
}

fn describe(mode: Mode) -> &'static str {
    match mode {
        Mode::Open => "open (the public internet, but not the host or its networks)",
        Mode::Ask => "ask (a connection to anything else waits for the user's answer)",
        Mode::Allowlist => "allowlist (everything else is refused)",
        Mode::None => "none (everything is refused)",
    }
}

fn listed(rules: &[Rule]) -> Vec<String> {
    rules.iter().map(ToString::to_string).collect()
}

fn or_nothing(items: Vec<String>) -> Vec<String> {
    if items.is_empty() { vec!["nothing".into()] } else { items }
}
