//! What a box gets of the user's git configuration. No program is run to find out.

mod config;
mod files;
mod signing;
pub mod syntax;

use std::path::{Path, PathBuf};

use lbox_base::Report;

use self::config::Config;
pub use self::config::Sources;
use self::files::HostFiles;
use crate::{CONFIG, DIR, name};

/// Keys whose values are never a program, a path or a secret.
const SAFE_KEYS: &[&str] = &[
    "user.name",
    "user.email",
    "user.useconfigonly",
    "author.name",
    "author.email",
    "committer.name",
    "committer.email",
    "commit.gpgsign",
    "tag.gpgsign",
    "tag.forcesignannotated",
    "gpg.mintrustlevel",
    "init.defaultbranch",
    "core.autocrlf",
    "core.eol",
    "commit.verbose",
    "diff.algorithm",
    "fetch.prune",
    "merge.conflictstyle",
    "merge.ff",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "push.default",
    "push.followtags",
    "rebase.autosquash",
    "rebase.autostash",
    "rebase.updaterefs",
    "rerere.enabled",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Options {
    /// Whether the box has the broker's socket.
    pub agent: bool,
}

/// A file for the box, which every user there may read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    /// Relative to [`DIR`]. It may have a folder in front.
    pub name: String,
    pub content: Vec<u8>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Setup {
    pub gitconfig: String,
    pub allowed_signers: Option<String>,
    /// A private key on the host that the broker should offer.
    pub signing_key_file: Option<PathBuf>,
    /// For the user, at start.
    pub notices: Vec<Report>,
    other_files: Vec<File>,
}

impl Setup {
    /// Never fails: what cannot be carried over becomes a notice.
    pub fn gather(home: &Path, project_folder: &Path, options: Options) -> Self {
        Self::gather_from(&Sources::from_env(home), home, project_folder, options)
    }

    pub fn gather_from(sources: &Sources, home: &Path, project_folder: &Path, options: Options) -> Self {
        let mut setup = Self::default();
        let files = HostFiles::new(home, project_folder);
        let config = Config::read(sources, &files, &mut setup.notices);
        for key in SAFE_KEYS {
            match config.get(key) {
                Some(value) if value.contains(char::REPLACEMENT_CHARACTER) => {
                    let message = format!("git in the box does not get your `{key}`: it is not UTF-8");
                    setup.notices.push(Report::new(message).or_hint("save your git configuration as UTF-8"));
                }
                Some(value) => setup.set(key, for_older_git(key, value)),
                None => {}
            }
        }
        if options.agent {
            setup.set("core.sshcommand", &in_dir(name::SSH));
        }
        // `%(prefix)` came with SSH signing, in git 2.34. To an older git this names no file.
        let rest = syntax::setting("include.path", &format!("%(prefix)/{CONFIG}"));
        let portable = format!("{}{rest}", setup.gitconfig);
        setup.other_files.push(File { name: name::PORTABLE.into(), content: portable.into_bytes() });
        setup.add_signing(&config, &files, options);
        setup
    }

    /// Every file to put in [`DIR`], the configuration included.
    pub fn files(&self) -> Vec<File> {
        let texts =
            [(name::CONFIG, Some(&self.gitconfig)), (name::ALLOWED_SIGNERS, self.allowed_signers.as_ref())];
        let file = |(name, text): (&str, Option<&String>)| {
            Some(File { name: name.into(), content: text?.clone().into_bytes() })
        };
        texts.into_iter().filter_map(file).chain(self.other_files.iter().cloned()).collect()
    }

    /// The variable for every process in the box, in the form in which `git -c` passes settings on.
    /// `GIT_CONFIG_COUNT` would break git under tools that drop variables with `KEY` in their name.
    ///
    /// It outranks a repository or dotfiles that name a signing program which only the host has. The
    /// signer hands over to that program if the box has it after all.
    pub fn variables() -> [(&'static str, String); 1] {
        [("GIT_CONFIG_PARAMETERS", format!("'gpg.ssh.program={}'", in_dir(name::SIGN)))]
    }

    fn set(&mut self, key: &str, value: &str) {
        self.gitconfig += &syntax::setting(key, value);
    }
}

/// Git 2.34, which common images have, stops at a value that it does not know.
fn for_older_git<'a>(key: &str, value: &'a str) -> &'a str {
    if (key, value) == ("merge.conflictstyle", "zdiff3") { "diff3" } else { value }
}

fn in_dir(name: &str) -> String {
    format!("{DIR}/{name}")
}
