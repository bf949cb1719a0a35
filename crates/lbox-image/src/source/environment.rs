//! What a pull takes from the host: variables and the folders of other tools' settings.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Environment {
    pub home: PathBuf,
    /// The system's settings, usually `/etc`.
    pub etc: PathBuf,
    pub variables: BTreeMap<OsString, OsString>,
}

impl Environment {
    pub fn current(home: &Path) -> Self {
        Self { home: home.to_owned(), etc: "/etc".into(), variables: std::env::vars_os().collect() }
    }

    /// An empty variable counts as unset.
    fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(PathBuf::from)
    }

    /// A variable that may also be spelt in lower case.
    pub(crate) fn proxy_setting(&self, name: &str) -> Option<&str> {
        self.variable(name).or_else(|| self.variable(&name.to_ascii_lowercase()))?.to_str()
    }

    pub(crate) fn config_home(&self) -> PathBuf {
        let set = self.path("XDG_CONFIG_HOME").filter(|path| path.is_absolute());
        set.unwrap_or_else(|| self.home.join(".config"))
    }
}

/// Leaves out the variables, which may hold secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Environment").field("home", &self.home).finish_non_exhaustive()
    }
}
