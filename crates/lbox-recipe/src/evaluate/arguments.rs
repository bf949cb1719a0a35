//! `ARG`, and the arguments that need none.

use lbox_base::Result;

use super::{Evaluator, Scope, Variables, platform};
use crate::error::quoted;
use crate::expand::Expander;
use crate::syntax::Command;

const PROXIES: [&str; 5] = ["HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "NO_PROXY", "ALL_PROXY"];

fn is_proxy(name: &str) -> bool {
    PROXIES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name))
}

impl Evaluator<'_> {
    pub(super) fn declare_globals(&mut self, target: usize) -> Result<()> {
        let file = self.file;
        self.globals = platform::arguments();
        let target = file.stages[target].name.as_deref().unwrap_or("default");
        self.globals.insert("TARGETSTAGE".into(), target.into());
        for (name, value) in &mut self.globals {
            *value = self.options.args.get(name).unwrap_or(value).clone();
        }
        for instruction in &file.globals {
            let Command::Arg(arguments) = &instruction.command else { continue };
            for (name, default) in arguments {
                let value = match (self.options.args.get(name), default) {
                    (Some(given), _) => given.clone(),
                    (None, Some(default)) => {
                        self.expand_global(default).map_err(|error| self.locate(instruction, error))?
                    }
                    (None, None) => continue,
                };
                self.globals.insert(name.clone(), value);
            }
        }
        Ok(())
    }

    pub(super) fn expand_global(&self, word: &str) -> Result<String> {
        let variables = &|name: &str| self.globals.get(name).cloned();
        Expander { escape: self.file.directives.escape, variables, budget: self.budget }.word(word)
    }

    pub(super) fn declare(&mut self, scope: &mut Scope, name: &str, default: Option<&str>) -> Result<()> {
        self.declared.insert(name.into());
        let value = match (self.options.args.get(name), default) {
            (Some(given), _) => Some(given.clone()),
            (None, Some(default)) => Some(scope.expand(default)?),
            (None, None) => self.globals.get(name).cloned(),
        };
        if let Some(value) = value {
            self.budget.spend(value.len())?;
            scope.variables.insert(name.into(), value);
        }
        Ok(())
    }

    /// The proxy arguments that the stage has no variable for.
    pub(super) fn proxies(&self, scope: &Scope) -> Variables {
        let mut proxies = Variables::new();
        let given = || self.options.args.iter().filter(|(name, _)| is_proxy(name));
        // Programs differ in the case that they read, so one spelling stands in for the other.
        for (name, value) in given() {
            proxies.extend([name.to_uppercase(), name.to_lowercase()].map(|name| (name, value.clone())));
        }
        proxies.extend(given().map(|(name, value)| (name.clone(), value.clone())));
        proxies.retain(|name, _| !scope.variables.contains_key(name));
        proxies
    }

    pub(super) fn unused_arguments(&self) -> Vec<String> {
        let instructions =
            || self.file.globals.iter().chain(self.file.stages.iter().flat_map(|stage| &stage.body));
        let is_written = |name: &str| {
            instructions().any(|instruction| match &instruction.command {
                Command::Arg(all) => all.iter().any(|(written, _)| written == name),
                _ => false,
            })
        };
        let is_predefined = |name: &str| {
            is_proxy(name)
                || name.starts_with("BUILDKIT_")
                || name == "SOURCE_DATE_EPOCH"
                || self.globals.contains_key(name)
        };
        let names = self.options.args.keys();
        names
            .filter(|name| !(self.declared.contains(*name) || is_predefined(name) || is_written(name)))
            .map(|name| format!("the build argument {} has no effect: no `ARG` declares it", quoted(name)))
            .collect()
    }
}
