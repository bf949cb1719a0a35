//! The host's variables that went into a Plan, so that text can be stored without their values.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::ledger::is_harmless;

/// Names by value.
#[derive(Default)]
pub(super) struct Private(RefCell<BTreeMap<String, String>>);

impl Private {
    pub fn note(&self, name: &str, value: &str) {
        if !value.is_empty() && !is_harmless(name) {
            self.0.borrow_mut().insert(value.into(), name.into());
        }
    }

    /// Puts names in the place of values.
    pub fn hide(&self, mut text: &str) -> String {
        let (names, mut hidden) = (self.0.borrow(), String::new());
        while let Some(first) = text.chars().next() {
            // Backwards, so that a value comes before its own beginning.
            let (shown, length) = match names.iter().rev().find(|(value, _)| text.starts_with(*value)) {
                Some((value, name)) => (format!("${{localEnv:{name}}}"), value.len()),
                None => (first.into(), first.len_utf8()),
            };
            hidden.push_str(&shown);
            text = &text[length..];
        }
        hidden
    }
}
