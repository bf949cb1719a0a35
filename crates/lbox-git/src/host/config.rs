//! The user's system and global git configuration, with its includes.

use std::collections::HashMap;
use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use lbox_base::Report;
use lbox_base::host_path::real;

use super::files::{HostFiles, Unread};
use super::syntax::{self, Entry};
use crate::wildcard;

/// Git's own limit.
const MAX_DEPTH: usize = 10;
const MAX_FILES: usize = 200;

/// The configuration files to read. Later ones win.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sources(pub Vec<PathBuf>);

impl Sources {
    /// The files that git would read outside any repository, in this process's environment.
    pub fn from_env(home: &Path) -> Self {
        let mut files = Vec::new();
        if !env::var("GIT_CONFIG_NOSYSTEM").is_ok_and(|value| syntax::is_true(&value)) {
            files.push(env::var_os("GIT_CONFIG_SYSTEM").map_or("/etc/gitconfig".into(), PathBuf::from));
        }
        if let Some(global) = env::var_os("GIT_CONFIG_GLOBAL") {
            files.push(global.into());
        } else {
            let xdg = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
            files.push(xdg.map_or(home.join(".config"), PathBuf::from).join("git/config"));
            files.push(home.join(".gitconfig"));
        }
        files.retain(|file| !file.as_os_str().is_empty());
        Self(files)
    }
}

/// The last value of each key.
#[derive(Default)]
pub struct Config(HashMap<String, String>);

impl Config {
    pub fn read(sources: &Sources, files: &HostFiles<'_>, notices: &mut Vec<Report>) -> Self {
        let mut reader = Reader { files, notices, config: Self::default(), files_read: 0 };
        sources.0.iter().for_each(|file| reader.read(file, 0));
        reader.config
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(syntax::is_true)
    }
}

struct Reader<'a> {
    files: &'a HostFiles<'a>,
    notices: &'a mut Vec<Report>,
    config: Config,
    files_read: usize,
}

impl Reader<'_> {
    fn read(&mut self, file: &Path, depth: usize) {
        self.files_read += 1;
        if depth > MAX_DEPTH || self.files_read > MAX_FILES {
            return self.leave_out(file, "includes nest too deeply", "look for a file that includes itself");
        }
        for Entry { key, value } in self.entries(file) {
            let value = value.unwrap_or_else(|| "true".into());
            let included = || file.with_file_name("").join(self.files.expand(&value));
            match key.strip_prefix("includeif.").and_then(|key| key.strip_suffix(".path")) {
                Some(condition) => match self.holds(condition, file) {
                    Some(true) => self.read(&included(), depth + 1),
                    Some(false) => {}
                    None => self.mention_identity(&included()),
                },
                None if key == "include.path" => self.read(&included(), depth + 1),
                None => drop(self.config.0.insert(key, value)),
            }
        }
    }

    fn entries(&mut self, file: &Path) -> Vec<Entry> {
        match self.files.read(file).map(|content| syntax::parse(&String::from_utf8_lossy(&content))) {
            Ok(Ok(entries)) => return entries,
            Err(Unread::Missing) => {}
            Err(why @ Unread::InProject) => self.leave_out(file, why, "set what you need in the box"),
            Err(why) => self.leave_out(file, why, "make it a file that you can read"),
            Ok(Err(why)) => self.leave_out(file, why, "correct that line, and save the file as UTF-8"),
        }
        Vec::new()
    }

    /// `None` if only the repository could tell.
    fn holds(&self, condition: &str, file: &Path) -> Option<bool> {
        let (kind, pattern) = condition.split_once(':')?;
        let fold: fn(&str) -> String = match kind {
            "gitdir" => str::to_owned,
            "gitdir/i" => str::to_ascii_lowercase,
            _ => return None,
        };
        let pattern = fold(&self.git_dir_pattern(pattern, file));
        let matches =
            |project: &Path| wildcard::matches_path(&pattern, &fold(&project.join(".git").to_string_lossy()));
        Some(matches(&self.files.real_project) || matches(self.files.project))
    }

    fn git_dir_pattern(&self, pattern: &str, file: &Path) -> String {
        let under = |folder: &Path, rest: &str| {
            let folder = folder.to_string_lossy().replace('\\', r"\\").replace('[', r"\[");
            format!("{}/{rest}", folder.trim_end_matches('/'))
        };
        let pattern = match pattern.split_once('/') {
            Some(("~", rest)) => under(&real(self.files.home), rest),
            Some((".", rest)) => under(&real(file).with_file_name(""), rest),
            Some(("", _)) => pattern.into(),
            _ => format!("**/{pattern}"),
        };
        if pattern.ends_with('/') { pattern + "**" } else { pattern }
    }

    /// Committing under the wrong name is worth a notice. A missed preference is not.
    fn mention_identity(&mut self, file: &Path) {
        if self.entries(file).iter().any(|entry| entry.key.starts_with("user.")) {
            let why = "its `includeIf` depends on the repository, which the box can write";
            self.leave_out(file, why, "if it holds your identity for this project, include it by `gitdir:`");
        }
    }

    fn leave_out(&mut self, file: &Path, why: impl Display, hint: &str) {
        let notice =
            Report::new(format!("git in the box does not get {}: {why}", file.display())).or_hint(hint);
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}
