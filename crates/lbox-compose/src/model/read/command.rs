//! Commands, health checks and restart policies.

use lbox_base::Result;

use super::Reading;
use super::fields::Fields;
use super::values::{boolean, duration, expected, integer, strings, text};
use crate::model::{HealthCheck, Restart};
use crate::{Node, Value};

impl Reading<'_> {
    pub(super) fn command(&mut self, node: &Node) -> Result<Vec<String>> {
        if let Value::List(_) = node.value {
            return strings(node);
        }
        let (words, cut_at) = split(text(node)?).ok_or_else(|| node.error("a quote is not closed"))?;
        if let Some(sign) = cut_at {
            let message =
                format!("no shell runs this, so it ends before `{sign}`; put it in `sh -c \"...\"`");
            self.warn(&node.place, || message);
        }
        Ok(words)
    }

    pub(super) fn health_check(&mut self, node: &Node) -> Result<HealthCheck> {
        let mut fields = Fields::new(node)?;
        let test = fields.or_default("test", test)?;
        let check = HealthCheck {
            test: if fields.or_default("disable", boolean)? { Some(vec!["NONE".into()]) } else { test },
            interval: fields.maybe("interval", duration)?,
            timeout: fields.maybe("timeout", duration)?,
            start_period: fields.maybe("start_period", duration)?,
            start_interval: fields.maybe("start_interval", duration)?,
            retries: fields.maybe("retries", integer)?,
        };
        fields.finish(self, "healthcheck.", "");
        Ok(check)
    }
}

fn test(node: &Node) -> Result<Option<Vec<String>>> {
    if let Some(line) = node.scalar() {
        return Ok(Some(vec!["CMD-SHELL".into(), line.into()]));
    }
    let words = strings(node)?;
    match words.first().map(String::as_str) {
        None => Ok(None),
        Some("NONE") => Ok(Some(words)),
        Some("CMD" | "CMD-SHELL") if words.len() > 1 => Ok(Some(words)),
        Some(_) => Err(expected(node, "`CMD` or `CMD-SHELL` and then a command, or `NONE`")),
    }
}

pub(super) fn restart(node: &Node) -> Result<Restart> {
    let invalid = || expected(node, "`no`, `always`, `unless-stopped`, `on-failure` or `on-failure:COUNT`");
    Ok(match text(node)? {
        "" | "no" | "false" => Restart::No,
        "always" => Restart::Always,
        "unless-stopped" => Restart::UnlessStopped,
        "on-failure" | "on-failure:0" => Restart::OnFailure { limit: None },
        other => {
            let limit = other.strip_prefix("on-failure:").and_then(|count| count.parse().ok());
            Restart::OnFailure { limit: Some(limit.ok_or_else(invalid)?) }
        }
    })
}

/// Splits as Compose does, which is not as a shell does: `#` is a letter, `\n` is a line break,
/// `$(...)` stays as one word, and the first operator ends the command. That operator is returned too.
fn split(line: &str) -> Option<(Vec<String>, Option<char>)> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut cut_at = None;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None | Some('"'), '\\') => word.get_or_insert_default().push(match chars.next()? {
                'n' => '\n',
                't' => '\t',
                other => other,
            }),
            (None, '`' | '(') if c == '`' || word.as_ref().is_some_and(|word| word.ends_with('$')) => {
                let end = if c == '`' { '`' } else { ')' };
                let (inside, rest) = chars.as_str().split_once(end)?;
                word.get_or_insert_default().push_str(&format!("{c}{inside}{end}"));
                chars = rest.chars();
            }
            (None, '"' | '\'') => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (None, ' ' | '\t' | '\r' | '\n') => words.extend(word.take()),
            (None, ';' | '&' | '|' | '<' | '>') => {
                // The 2 of `2>` is no argument.
                word.take_if(|word| c == '>' && word.starts_with(|c: char| c.is_ascii_digit()));
                cut_at = Some(c);
                break;
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    quote.is_none().then_some((words, cut_at))
}
