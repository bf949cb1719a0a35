//! The one line that lbox may add to the user's own SSH config.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use lbox_base::{Context as _, Dirs, Report, Result, stored};

use crate::context::Context;
use crate::output;

#[derive(Debug)]
pub struct Include {
    pub user_config: PathBuf,
    pub line: String,
}

impl Include {
    pub fn new(context: &Context) -> Self {
        let home = &context.user.home;
        Self { user_config: home.join(".ssh/config"), line: line(&super::config_file(&context.dirs), home) }
    }

    pub fn is_in_place(&self) -> Result<bool> {
        Ok(comes_first(&self.read()?, &self.line))
    }

    /// Only with the user's consent.
    pub fn add(&self, context: &Context) -> Result<()> {
        let by_hand = format!("put `{}` at the top of your SSH config yourself", self.line);
        self.edit(context).map_err(|report| report.or_hint(by_hand))
    }

    fn edit(&self, context: &Context) -> Result<()> {
        let _lock = super::lock(&context.dirs)?;
        context.refuse_planted_link(&self.user_config)?;
        let old = self.read()?;
        if comes_first(&old, &self.line) {
            return Ok(());
        }
        let cannot = || format!("cannot change {}", self.user_config.display());
        // A link into a dotfiles repository stays a link.
        let is_link = self.user_config.is_symlink();
        let path = if is_link { self.user_config.canonicalize() } else { Ok(self.user_config.clone()) };
        let path = path.with_context(cannot)?;
        let mode = path.metadata().ok().map(|file| file.permissions());
        if mode.as_ref().is_some_and(fs::Permissions::readonly) {
            return Err(Report::new("it is read-only").during(cannot()));
        }
        path.parent().map_or(Ok(()), Dirs::create_private)?;
        stored::replace(&path, &put_first(&old, &self.line))?;
        mode.map_or(Ok(()), |mode| fs::set_permissions(&path, mode)).with_context(cannot)?;
        output::step(format!("Put `{}` at the top of {}", self.line, self.user_config.display()));
        Ok(())
    }

    fn read(&self) -> Result<Vec<u8>> {
        let empty =
            |error: io::Error| if error.kind() == ErrorKind::NotFound { Ok(Vec::new()) } else { Err(error) };
        let read = fs::read(&self.user_config).or_else(empty);
        read.with_context(|| format!("cannot read {}", self.user_config.display()))
    }
}

/// The path is a pattern. Versions of ssh differ in what they expand there, but all take `?` for a byte.
fn line(config: &Path, home: &Path) -> String {
    let path = config.strip_prefix(home).map_or_else(|_| config.into(), |rest| Path::new("~").join(rest));
    let plain = |c: char| {
        if c.is_control() || "%$*[]\\\"'".contains(c) { "?".repeat(c.len_utf8()) } else { c.to_string() }
    };
    let pattern: String = path.to_string_lossy().chars().map(plain).collect();
    if pattern.contains([' ', '#', '=']) {
        format!("Include \"{pattern}\"")
    } else {
        format!("Include {pattern}")
    }
}

fn lines(config: &[u8]) -> impl Iterator<Item = &[u8]> {
    config.split_inclusive(|byte| *byte == b'\n')
}

/// Anything before it could turn forwarding on for a box, or confine the line to one `Host`.
fn comes_first(config: &[u8], line: &str) -> bool {
    let mut options =
        lines(config).map(<[u8]>::trim_ascii).filter(|it| !it.is_empty() && !it.starts_with(b"#"));
    options.next() == Some(line.as_bytes())
}

fn put_first(config: &[u8], line: &str) -> Vec<u8> {
    let others = lines(config).filter(|other| other.trim_ascii() != line.as_bytes());
    [line.as_bytes(), b"\n"].into_iter().chain(others).flatten().copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_counts_only_at_the_top() {
        assert!(comes_first(b"# mine\n\n  Include x\r\nHost *\n", "Include x"));
        let buried = b"Host *\n  ForwardAgent yes\nInclude x\n# \xff";
        assert!(!comes_first(buried, "Include x"));
        assert_eq!(put_first(buried, "Include x"), b"Include x\nHost *\n  ForwardAgent yes\n# \xff");
    }

    #[test]
    fn the_path_stays_one_word() {
        assert_eq!(line("/home/a b/data/config".as_ref(), "/home/a b".as_ref()), "Include ~/data/config");
        assert_eq!(line("/a b\"%\n/config".as_ref(), "/home".as_ref()), "Include \"/a b???/config\"");
    }
}
