//! The files of `--env-file`, in Docker's format: values are literal, quotes included.

use std::path::Path;

use crate::error::Error;

pub(crate) const MAX_SIZE: usize = 1 << 20;

/// Each variable with its value, or with `None` where the host's is meant.
///
/// An error never quotes the line, which may hold a secret.
pub(crate) fn parse<'a>(text: &'a str, path: &Path) -> Result<Vec<(&'a str, Option<&'a str>)>, Error> {
    let mut variables = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').split('\n').enumerate() {
        let line = line.trim_start().trim_end_matches('\r');
        if line.is_empty() || (line.starts_with('#') && !line.contains('\r')) {
            continue;
        }
        let (name, value) = match line.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (line.trim_end(), None),
        };
        let problem = if line.contains('\0') {
            "the line has a NUL byte, so the file is probably not UTF-8"
        } else if line.contains('\r') {
            "lines end in a bare carriage return"
        } else if name.is_empty() {
            "the variable has no name"
        } else if name.starts_with("export ") {
            "an env file is not a shell script, and takes no `export`"
        } else if name.contains(char::is_whitespace) {
            "the variable's name has a space in it"
        } else {
            variables.push((name, value));
            continue;
        };
        return Err(Error::EnvFile { path: path.into(), line: index + 1, problem });
    }
    Ok(variables)
}

/// Whether a value reads as if it were written for a shell, which would take less of it.
pub(crate) fn may_surprise(value: &str) -> bool {
    value.starts_with(['"', '\'']) || value.contains(" #") || value.ends_with(char::is_whitespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_literal() {
        let text = "\u{feff}A=1\r\n\r\n # note\n  B=\"x\" # y=z\nBARE \nEMPTY=";
        let expected = [("A", Some("1")), ("B", Some("\"x\" # y=z")), ("BARE", None), ("EMPTY", Some(""))];
        assert_eq!(parse(text, Path::new(".env")).unwrap(), expected);
    }

    #[test]
    fn a_bad_line_is_named_but_not_shown() {
        for line in ["export A=canary", "A = canary", "=canary", "A=canary\0", "# Note\rA=canary"] {
            let message = parse(&format!("OK=1\n{line}"), Path::new(".env")).unwrap_err().to_string();
            assert!(message.starts_with(".env:2: ") && !message.contains("canary"), "{message}");
        }
    }
}
