//! The `# name=value` comments at the very top of a file.

use lbox_base::Result;

use super::Lines;
use crate::error::{fault, invalid, quoted};

#[derive(Debug, Clone)]
pub struct Directives {
    pub escape: char,
    /// The image that Docker would run to read the file.
    pub syntax: Option<String>,
}

impl Default for Directives {
    fn default() -> Self {
        Self { escape: '\\', syntax: None }
    }
}

impl Directives {
    pub fn read(lines: &mut Lines) -> Result<Self> {
        let mut directives = Self::default();
        let mut seen = Vec::new();
        while let Some((name, value)) = lines.peek().and_then(directive) {
            lines.begin();
            lines.next();
            if seen.contains(&name) {
                return Err(fault(format!("the directive {} is given twice", quoted(name)), "remove one"));
            }
            seen.push(name);
            match (name, value) {
                ("escape", "\\") => directives.escape = '\\',
                ("escape", "`") => directives.escape = '`',
                ("escape", _) => {
                    return Err(invalid(value, "an escape character", "use a backslash or a backtick"));
                }
                ("syntax", _) => directives.syntax = Some(value.into()),
                // `check` steers Docker's linter, which has no bearing on the image.
                _ => {}
            }
        }
        Ok(directives)
    }

    /// The `syntax`, unless it is Docker's own language or a mirror of it.
    pub fn foreign_syntax(&self) -> Option<&str> {
        self.syntax.as_deref().filter(|syntax| !syntax.contains("docker/dockerfile"))
    }
}

fn directive(line: &str) -> Option<(&'static str, &str)> {
    let (name, value) = line.trim_start().strip_prefix('#')?.split_once('=')?;
    let name =
        ["escape", "syntax", "check"].into_iter().find(|known| known.eq_ignore_ascii_case(name.trim()))?;
    Some((name, value.trim())).filter(|(_, value)| !value.is_empty())
}
