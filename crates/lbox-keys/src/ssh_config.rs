//! The files and host names that `~/.ssh/config` mentions, in whichever block. Nothing in it is run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::files::{children, is_beyond, read_text};
use crate::pattern;

/// Ends a chain of `Include` lines that reaches one file by ever longer paths.
const MAX_FILES: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct SshConfig {
    pub identity_files: Vec<PathBuf>,
    pub known_hosts_files: Vec<PathBuf>,
    pub hosts: Vec<String>,
    pub ports: Vec<u16>,
    visited: HashSet<PathBuf>,
}

impl SshConfig {
    /// Leaves out the files that are reached through `project`.
    pub fn load(home: &Path, project: Option<&Path>) -> Self {
        let mut config = Self::default();
        config.include(&home.join(".ssh/config"), home, project);
        config
    }

    fn include(&mut self, path: &Path, home: &Path, project: Option<&Path>) {
        // Before the count, so that a box cannot use it up and hide the files that follow.
        if !is_beyond(project, path) {
            return;
        }
        if self.visited.len() >= MAX_FILES || !self.visited.insert(path.to_owned()) {
            return;
        }
        let Ok(text) = read_text(path) else { return };
        for (keyword, arguments) in text.split(['\n', '\r']).filter_map(split_line) {
            let paths = arguments.iter().filter_map(|argument| expand(argument, home));
            match keyword.as_str() {
                "identityfile" => self.identity_files.extend(paths.map(|path| home.join(path))),
                "userknownhostsfile" => self.known_hosts_files.extend(paths.map(|path| home.join(path))),
                "host" | "hostname" | "hostkeyalias" => {
                    self.hosts.extend(arguments.into_iter().filter(|name| pattern::is_literal(name)));
                }
                "port" => self.ports.extend(arguments.iter().filter_map(|port| port.parse::<u16>().ok())),
                "include" => {
                    for path in paths.flat_map(|path| glob(&home.join(".ssh").join(path))) {
                        self.include(&path, home, project);
                    }
                }
                _ => {}
            }
        }
    }
}

/// The lower-case keyword and its arguments, from `Keyword value` or `Keyword=value`.
fn split_line(line: &str) -> Option<(String, Vec<String>)> {
    let (keyword, rest) = line.trim().split_once([' ', '\t', '='])?;
    let rest = rest.trim_start();
    Some((keyword.to_ascii_lowercase(), split_words(rest.strip_prefix('=').unwrap_or(rest))))
}

fn split_words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\\', _) => word.push(chars.next_if(|next| "\\\"' ".contains(*next)).unwrap_or(c)),
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            ('#', None) if word.is_empty() => break,
            (' ' | '\t', None) => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// Fills in the home folder. A path that depends on the connection or on another variable has no value.
fn expand(argument: &str, home: &Path) -> Option<PathBuf> {
    let in_home = ["~/", "%d/", "${HOME}/"].iter().find_map(|prefix| argument.strip_prefix(prefix));
    let rest = in_home.unwrap_or(argument);
    if argument == "none" || rest.contains("${") || rest.replace("%%", "").contains('%') {
        return None;
    }
    let rest = rest.replace("%%", "%");
    Some(if in_home.is_some() { home.join(rest.trim_start_matches('/')) } else { rest.into() })
}

fn glob(path: &Path) -> Vec<PathBuf> {
    path.iter().fold(vec![PathBuf::new()], |folders, part| {
        let Some(wanted) = part.to_str().filter(|part| part.contains(['*', '?'])) else {
            return folders.iter().map(|folder| folder.join(part)).collect();
        };
        let is_wanted = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with('.') == wanted.starts_with('.') && pattern::matches(wanted, &name)
        };
        folders.iter().flat_map(|folder| children(folder).unwrap_or_default()).filter(is_wanted).collect()
    })
}
