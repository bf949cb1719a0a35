//! How the ports that a box opens by itself are treated: `portsAttributes` and `otherPortsAttributes`.

use std::ops::RangeInclusive;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

/// Patterns come from a repository.
const MAX_PATTERN_SIZE: usize = 1 << 20;

/// The first rule that matches a port decides.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortRules(pub Vec<(PortMatch, PortTreatment)>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PortMatch {
    Numbers(RangeInclusive<u16>),
    /// A regular expression, for the command line of the process that listens.
    Command(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortTreatment {
    pub label: Option<String>,
    pub is_https: bool,
    /// Stay closed, rather than move, when the host's port cannot be had.
    pub required: bool,
    pub action: PortAction,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PortAction {
    Ignore,
    Silent,
    #[default]
    Notify,
    Open,
    OpenOnce,
}

impl PortRules {
    /// The treatment of each port, given with its listener's command line if that is known.
    pub(crate) fn treatments(&self, ports: &[(u16, Option<String>)]) -> Vec<PortTreatment> {
        let mut found = vec![None; ports.len()];
        for (wanted, treatment) in &self.0 {
            let pattern = std::cell::LazyCell::new(|| wanted.pattern().and_then(|text| compile(text).ok()));
            for ((port, command), found) in ports.iter().zip(&mut found).filter(|(_, found)| found.is_none())
            {
                let matches = match (wanted, command) {
                    (PortMatch::Numbers(numbers), _) => numbers.contains(port),
                    (_, Some(command)) => pattern.as_ref().is_some_and(|pattern| pattern.is_match(command)),
                    (_, None) => false,
                };
                *found = matches.then_some(treatment);
            }
        }
        found.into_iter().map(|treatment| treatment.cloned().unwrap_or_default()).collect()
    }

    pub(crate) fn has_patterns(&self) -> bool {
        self.patterns().next().is_some()
    }

    /// The patterns that can never match, since they do not compile.
    pub fn unusable_patterns(&self) -> impl Iterator<Item = &str> {
        self.patterns().filter(|pattern| compile(pattern).is_err())
    }

    fn patterns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|(wanted, _)| wanted.pattern())
    }
}

impl PortMatch {
    fn pattern(&self) -> Option<&str> {
        match self {
            Self::Command(pattern) => Some(pattern),
            Self::Numbers(_) => None,
        }
    }
}

fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).size_limit(MAX_PATTERN_SIZE).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_matches_decides_and_a_bad_pattern_is_named() {
        let labelled = |label: &str| PortTreatment { label: Some(label.into()), ..Default::default() };
        let rules = PortRules(vec![
            (PortMatch::Numbers(80..=89), labelled("range")),
            (PortMatch::Command("(?!x)".into()), labelled("bad")),
            (PortMatch::Command(r".+\/server.js".into()), labelled("node")),
        ]);
        let node = || Some("node /app/server.js".to_owned());
        let found = rules.treatments(&[(80, node()), (90, node()), (91, Some("sh".into())), (92, None)]);
        assert_eq!(found, [labelled("range"), labelled("node"), Default::default(), Default::default()]);
        assert_eq!(rules.unusable_patterns().collect::<Vec<_>>(), ["(?!x)"]);
    }
}
