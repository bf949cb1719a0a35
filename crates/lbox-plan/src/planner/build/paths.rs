//! The files and folders of the host that a build reads.

use std::path::Path;

use crate::error::Error;
use crate::exposure::exposed_by;
use crate::host_path::{Resolved, expand_home};
use crate::planner::ledger::Ledger;
use crate::{BuildInput, Grant, HostPath, Source, State};

pub(super) struct Place {
    pub path: HostPath,
    pub state: State,
    role: BuildInput,
}

impl Place {
    /// Within the project a path needs no grant. A link that a box could have made may not lead out of it.
    pub fn find(
        role: BuildInput,
        written: &Path,
        from: &Path,
        project: &Path,
        ledger: &Ledger<'_>,
    ) -> Result<Self, Error> {
        let named = from.join(expand_home(written, &ledger.host.home));
        let resolved = Resolved::new(&named)?;
        let real = resolved.path.clone();
        let state = if real.starts_with(project) {
            State::Approved
        } else {
            let writable = [project.into(), Resolved::new(&ledger.host.dirs.data)?.path];
            resolved.refuse_links_under(&writable, ledger.host)?;
            let exposes = exposed_by(&real, false, ledger.host);
            ledger.ask(Grant::BuildPath { role, path: real.clone(), exposes }, Source::File)
        };
        Ok(Self { path: HostPath { named, real }, state, role })
    }

    /// For what no build can do without.
    pub fn required(self) -> Result<HostPath, Error> {
        let (role, path) = (self.role.name(), self.path.real.clone());
        if self.state != State::Approved {
            return Err(Error::BuildPathNotGranted { role, path });
        }
        let is_folder = !matches!(self.role, BuildInput::Dockerfile | BuildInput::Secret);
        if !Resolved::linkless(&path).exists()? {
            return Err(Error::MissingBuildPath { role, path });
        }
        if is_folder && !path.is_dir() {
            return Err(Error::NotAFolder { role, path });
        }
        Ok(self.path)
    }
}
