//! Questions and answers, whatever they are about and wherever they are shown.

use std::fmt;

use lbox_base::text;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

/// How long a timed approval or a mute lasts.
pub const MINUTES: u32 = 15;
const MAX_TEXT: usize = 80;
/// Whatever looks like the end of a quotation.
const QUOTATION_MARKS: &str = "\"“”„‟″‶〃〝〞〟＂ʺ˝ˮ״❝❞";

/// All of its text is one line and safe to print: see [`plain`] and [`quoted`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub headline: String,
    pub facts: Vec<Fact>,
    pub wants: Wants,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wants {
    /// `timed` says what a timed approval would cover, if one is offered.
    Approval {
        timed: Option<String>,
    },
    /// An answer that can be remembered. [`Answer::Once`] lasts until the box stops.
    Decision,
    Passphrase,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    /// Empty if this continues the fact before.
    pub label: String,
    pub value: String,
    pub is_warning: bool,
}

impl Fact {
    pub fn new(label: &str, value: impl Into<String>) -> Self {
        Self { label: label.into(), value: value.into(), is_warning: false }
    }

    pub fn warning(value: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::new("Warning", value) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Once,
    Timed,
    Always,
    Never,
    Deny,
    Mute,
    Passphrase(Secret),
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(pub Zeroizing<String>);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Secret")
    }
}

impl Question {
    /// The text of a dialog. Some take `<`, `&` and `\` as markup and others show every escape as it is,
    /// so these characters are replaced instead.
    pub(super) fn for_dialog(&self) -> String {
        let line = |Fact { label, value, .. }: &Fact| match label.as_str() {
            "" => format!("\n{value}"),
            _ => format!("\n{label}: {value}"),
        };
        let text = format!("{}\n{}", self.headline, self.facts.iter().map(line).collect::<String>());
        let harmless = |c| match c {
            '<' => '(',
            '>' => ')',
            '&' => '+',
            '\\' => '/',
            other => other,
        };
        text.chars().map(harmless).collect()
    }
}

/// A name or a path on one short line. Runs of blanks shrink, so that padding cannot fake a new line.
pub fn plain(text: &str) -> String {
    let is_blank = |c: char| {
        (c.is_whitespace() && !c.is_control()) || "\u{2800}\u{3164}\u{ffa0}\u{115f}\u{1160}".contains(c)
    };
    let words: Vec<_> = text.split(is_blank).filter(|word| !word.is_empty()).take(MAX_TEXT).collect();
    let mut line = text::one_line(&words.join(" "));
    if let Some((end, _)) = line.char_indices().nth(MAX_TEXT) {
        line.replace_range(end.., "...");
    }
    line
}

/// Text that a box chose, between quotation marks that it cannot close.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", plain(text).replace(|c| QUOTATION_MARKS.contains(c), "'"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn p14_box_text_cannot_pose_as_the_prompt() {
        assert_eq!(quoted("fix\"\nKey: \x1b[2J    x”"), r#""fix'\nKey: \u{1b}[2J x'""#);
        assert_eq!(quoted(&"é".repeat(500)), format!("\"{}...\"", "é".repeat(80)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

        #[test]
        fn p14_a_quotation_is_one_short_line_without_markup(text in "(?s)(.|[\"<>&\\\\\n ]){0,200}") {
            let facts = vec![Fact::new("Subject", quoted(&text))];
            let shown = Question { headline: "Headline".into(), facts, wants: Wants::Passphrase }.for_dialog();
            let inside = shown.strip_prefix("Headline\n\nSubject: \"").unwrap().strip_suffix('"').unwrap();
            prop_assert!(!inside.contains(|c: char| c.is_control() || "\"<>&\\".contains(c)));
            prop_assert!(inside.chars().count() <= MAX_TEXT + 3 && !inside.contains("  "));
        }
    }
}
