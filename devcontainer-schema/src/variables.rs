//! `${...}` variables.
//!
//! Text is scanned once. What a variable or its default puts there is never scanned again, so neither a
//! value nor a folder's name can bring in a lookup that the file does not show.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use crate::{MAX_SUBSTITUTED_BYTES, Problem};

/// Looks up a host variable, given its name and the top-level property that uses it.
///
/// `None` stands for unset or withheld: the default applies, or else the empty string. One use of a
/// variable may be asked about more than once.
pub type LocalEnv<'a> = &'a dyn Fn(&str, &str) -> Option<String>;

/// What the variables of one file or label stand for.
#[derive(Clone, Copy)]
pub struct Variables<'a> {
    /// The folder that was opened, as an absolute path.
    pub local_workspace_folder: &'a str,
    /// The top of the git work tree that holds that folder, if it is to be mounted in the folder's stead.
    pub git_root: Option<&'a str>,
    /// Unique to this container on this host, and the same after a rebuild.
    pub devcontainer_id: &'a str,
    pub local_env: LocalEnv<'a>,
}

impl fmt::Debug for Variables<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables")
            .field("local_workspace_folder", &self.local_workspace_folder)
            .field("git_root", &self.git_root)
            .field("devcontainer_id", &self.devcontainer_id)
            .finish_non_exhaustive()
    }
}

/// Text in which only `${containerEnv:...}` is left to substitute. It displays with those as written.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Template {
    text: String,
    /// Where the text's own `${containerEnv:...}` are. Look-alikes that a value brought in are not listed.
    pending: Vec<Range<usize>>,
}

impl Template {
    /// Text that stays as it is.
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), pending: Vec::new() }
    }

    pub(crate) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Finishes `remoteEnv`, now that the container's variables are known. `None` still unsets.
pub fn expand_remote_env(
    remote_env: &BTreeMap<String, Option<Template>>,
    container_env: &BTreeMap<String, String>,
) -> Result<BTreeMap<String, Option<String>>, Problem> {
    let budget = Budget::default();
    let expand = |template: &Template| {
        let (mut expanded, mut done) = (String::new(), 0);
        for span in &template.pending {
            let (name, default) = Reference::new(&template.text[span.clone()]).name_and_default();
            expanded.push_str(&template.text[done..span.start]);
            expanded.push_str(budget.spend(container_env.get(name).map_or(default, String::as_str))?);
            done = span.end;
        }
        Ok::<_, Problem>(expanded + &template.text[done..])
    };
    remote_env
        .iter()
        .map(|(name, value)| Ok((name.clone(), value.as_ref().map(expand).transpose()?)))
        .collect()
}

/// One pass over a file or a label. A variable whose value is `None` here stays as written.
#[derive(Clone, Default)]
pub(crate) struct Substitution<'a> {
    local_env: Option<LocalEnv<'a>>,
    local_folder: Option<&'a str>,
    container_folder: Option<&'a str>,
    container_basename: Option<&'a str>,
    devcontainer_id: Option<&'a str>,
    budget: Budget,
}

impl<'a> Substitution<'a> {
    pub fn new(variables: &Variables<'a>) -> Self {
        Self {
            local_env: Some(variables.local_env),
            local_folder: Some(variables.local_workspace_folder),
            devcontainer_id: Some(variables.devcontainer_id),
            ..Self::default()
        }
    }

    pub fn in_container_folder(self, folder: &'a str) -> Self {
        Self { container_folder: Some(folder), container_basename: Some(basename(folder)), ..self }
    }

    pub fn without_id(self) -> Self {
        Self { devcontainer_id: None, ..self }
    }

    /// Whether `text` has variables that this pass, which only checks the file, has no values for.
    pub fn defers(&self, text: &str) -> bool {
        self.local_env.is_none() && references(text).next().is_some()
    }

    pub fn apply(&self, text: &str, property: &str) -> Result<Template, Problem> {
        let (mut template, mut done) = (Template::default(), 0);
        for span in references(text) {
            template.text.push_str(&text[done..span.start]);
            done = span.end;
            let written = &text[span];
            let reference = Reference::new(written);
            if reference.kind == "containerEnv" {
                template.pending.push(template.text.len()..template.text.len() + written.len());
            }
            match self.value(&reference, property)? {
                Some(value) => template.text.push_str(self.budget.spend(&value)?),
                None => template.text.push_str(written),
            }
        }
        template.text.push_str(&text[done..]);
        Ok(template)
    }

    fn value(&self, reference: &Reference<'_>, property: &str) -> Result<Option<String>, Problem> {
        let (name, default) = reference.name_and_default();
        let value = match reference.kind {
            "localEnv" | "env" if name.is_empty() => return Err(Problem::NamelessVariable("localEnv")),
            "containerEnv" if name.is_empty() => return Err(Problem::NamelessVariable("containerEnv")),
            "localEnv" | "env" => {
                return Ok(self
                    .local_env
                    .map(|get| get(name, property).unwrap_or_else(|| default.to_owned())));
            }
            "localWorkspaceFolder" => self.local_folder,
            "localWorkspaceFolderBasename" => self.local_folder.map(basename),
            "containerWorkspaceFolder" => self.container_folder,
            "containerWorkspaceFolderBasename" => self.container_basename,
            "devcontainerId" => self.devcontainer_id,
            // Editors and shells have variables of their own.
            _ => None,
        };
        Ok(value.map(str::to_owned))
    }
}

pub(crate) fn basename(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// Where the variables of `text` are. Each runs from `${` to the first `}`, within one line.
pub(crate) fn references(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    std::iter::from_fn(move || {
        loop {
            let start = done + text[done..].find("${")?;
            done = start + text[start..].find(['}', '\n', '\r'])? + 1;
            if text[..done].ends_with('}') {
                return Some(start..done);
            }
        }
    })
}

/// `${kind}` or `${kind:arguments}`.
struct Reference<'a> {
    kind: &'a str,
    arguments: &'a str,
}

impl<'a> Reference<'a> {
    fn new(written: &'a str) -> Self {
        let inner = &written["${".len()..written.len() - "}".len()];
        let (kind, arguments) = inner.split_once(':').unwrap_or((inner, ""));
        Self { kind, arguments }
    }

    /// The default keeps its colons, so that it can be a URL.
    fn name_and_default(&self) -> (&'a str, &'a str) {
        self.arguments.split_once(':').unwrap_or((self.arguments, ""))
    }
}

/// Stops a small file from filling memory by naming a long value many times.
#[derive(Clone, Default)]
struct Budget {
    spent: Cell<usize>,
}

impl Budget {
    fn spend<'v>(&self, value: &'v str) -> Result<&'v str, Problem> {
        self.spent.set(self.spent.get() + value.len());
        if self.spent.get() > MAX_SUBSTITUTED_BYTES { Err(Problem::TooMuchSubstituted) } else { Ok(value) }
    }
}
