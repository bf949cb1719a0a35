//! Why a source could not be read.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use lbox_base::Report;

#[derive(Debug)]
pub enum Failure {
    Unreadable(PathBuf, io::Error),
    Other(Report),
}

impl Failure {
    pub fn at(path: &Path, error: impl Into<io::Error>) -> Self {
        Self::Unreadable(path.into(), error.into())
    }

    pub fn is_denial(&self) -> bool {
        matches!(self, Self::Unreadable(_, error) if error.kind() == ErrorKind::PermissionDenied)
    }
}

impl From<Report> for Failure {
    fn from(report: Report) -> Self {
        Self::Other(report)
    }
}

impl From<Failure> for Report {
    fn from(failure: Failure) -> Self {
        let hint = if failure.is_denial() {
            "make it readable, or list it in .dockerignore"
        } else {
            "if it changed during the build, build again; if it is not needed, list it in .dockerignore"
        };
        match failure {
            Failure::Unreadable(path, error) => {
                Self::new(format!("cannot read {path:?}: {error}")).or_hint(hint)
            }
            Failure::Other(report) => report,
        }
    }
}
