//! What the instructions of a stage see, and what they have set so far.

use lbox_base::Result;
use lbox_image::Config;

use super::{Variables, path};
use crate::expand::{Budget, Expander};
use crate::syntax::{CommandLine, Flags, boolean};

/// The `PATH` of an image that sets none.
pub const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub struct Scope<'a> {
    /// The stage's index in the file.
    pub index: usize,
    pub config: Config,
    /// From `ENV` and `ARG`, whichever came last.
    pub variables: Variables,
    /// Whether `CMD` was given in this stage, rather than inherited.
    pub has_own_cmd: bool,
    pub escape: char,
    pub budget: &'a Budget,
}

impl Scope<'_> {
    fn with_expander<T>(&self, work: impl FnOnce(Expander) -> T) -> T {
        let variables = &|name: &str| self.variables.get(name).cloned();
        work(Expander { escape: self.escape, variables, budget: self.budget })
    }

    pub fn expand(&self, word: &str) -> Result<String> {
        self.with_expander(|expander| expander.word(word))
    }

    pub fn expand_heredoc(&self, text: &str) -> Result<String> {
        self.with_expander(|expander| expander.heredoc(text))
    }

    /// A flag's value, unless it is missing or expands to nothing.
    pub fn flag(&self, flags: &Flags, name: &'static str) -> Result<Option<String>> {
        let value = flags.get(name).map(|value| self.expand(value)).transpose()?;
        Ok(value.filter(|value| !value.is_empty()))
    }

    pub fn switch(&self, flags: &Flags, name: &'static str) -> Result<Option<bool>> {
        self.flag(flags, name)?.as_deref().map(boolean).transpose()
    }

    pub fn set_env(&mut self, name: &str, value: &str) -> Result<()> {
        self.budget.spend(self.config.env.len())?;
        let entry = format!("{name}={value}");
        match self.config.env.iter_mut().find(|entry| entry.split('=').next() == Some(name)) {
            Some(old) => *old = entry,
            None => self.config.env.push(entry),
        }
        self.variables.insert(name.into(), value.into());
        Ok(())
    }

    pub fn user(&self) -> String {
        self.config.user.clone().unwrap_or_default()
    }

    /// `path` as seen from the working directory.
    pub fn absolute(&self, path: &str) -> String {
        path::resolve(self.config.working_dir.as_deref().unwrap_or("/"), path)
    }

    pub fn argv(&self, line: &CommandLine) -> Result<Vec<String>> {
        Ok(match line {
            CommandLine::Exec(argv) => argv.clone(),
            CommandLine::Shell(line) => {
                let shell = self.config.shell.clone().filter(|shell| !shell.is_empty());
                let mut argv = shell.unwrap_or_else(|| vec!["/bin/sh".into(), "-c".into()]);
                self.budget.spend(argv.iter().map(|word| size_of::<String>() + word.len()).sum())?;
                argv.extend((!line.is_empty()).then(|| line.clone()));
                argv
            }
        })
    }
}
