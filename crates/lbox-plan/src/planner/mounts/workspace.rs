//! The project's own folder, and mounts of the folders above it.

use devcontainer_schema::MountKind;

use super::{Mounter, Wanted};
use crate::error::Error;
use crate::exposure::exposed_by;
use crate::host_path::Resolved;
use crate::planner::ledger::Phase;
use crate::{Exposed, Grant, Mount, MountSource, Source, State, box_path};

impl Mounter<'_> {
    pub(super) fn ask_for_nesting(&self) -> Result<(), Error> {
        let project = self.wishes.project;
        let Some(outer) = project.within.clone() else { return Ok(()) };
        let is_granted = self.ledger.granted(Grant::Nested { outer: outer.clone() }, Source::Folder);
        if !is_granted && self.ledger.phase == Phase::Start {
            return Err(Error::NestingNotGranted { folder: project.folder.clone(), outer });
        }
        Ok(())
    }

    pub(super) fn ask_for_folder(&self) -> Result<(), Error> {
        let folder = &self.wishes.project.folder;
        let exposes = exposed_by(folder, true, self.ledger.host);
        if exposes.is_empty() {
            return Ok(());
        }
        let exposed = Exposed::in_words(&exposes);
        let state = self.ledger.ask(Grant::Folder { path: folder.clone(), exposes }, Source::Folder);
        if state != State::Approved && self.ledger.phase == Phase::Start {
            return Err(Error::FolderNotGranted { folder: folder.clone(), exposed });
        }
        Ok(())
    }

    /// Without a folder above the project, the project alone appears where it would have been.
    pub(super) fn add_workspace(&mut self, wanted: &Wanted) -> Result<(), Error> {
        let binds = self.binds.len();
        self.add(wanted)?;
        let folder = &self.wishes.project.folder;
        if let [refused] = &self.binds[binds..]
            && !self.granted.iter().any(|mount| mount.target == wanted.spec.target)
            && let Ok(below) = folder.strip_prefix(&refused.path)
        {
            let target = box_path::target(&format!("{}/{}", wanted.spec.target, below.display()))?;
            self.granted.retain(|earlier| earlier.target != target);
            self.granted.push(Mount { target, ..wanted.mount(MountSource::Bind(folder.clone())) });
        }
        Ok(())
    }

    pub(super) fn add_of_service(&mut self, wanted: Wanted) -> Result<(), Error> {
        match self.above_project(&wanted)? {
            Some(above) => self.add_from_above(wanted, &above),
            None => self.add(&wanted),
        }
    }

    /// The source of a Compose service's mount, if that is a folder above the project.
    fn above_project(&self, wanted: &Wanted) -> Result<Option<Resolved>, Error> {
        let (Source::Compose, MountKind::Bind, Some(source)) =
            (wanted.source, wanted.spec.kind, &wanted.spec.source)
        else {
            return Ok(None);
        };
        let (folder, source) = (&self.wishes.project.folder, self.resolve(source)?);
        Ok(Some(source).filter(|source| *folder != source.path && folder.starts_with(&source.path)))
    }

    /// Templates mount the project's parent only because they cannot know the project's name. That gives
    /// the project alone, or its repository if granted. Any other folder above is asked for.
    fn add_from_above(&mut self, mut wanted: Wanted, above: &Resolved) -> Result<(), Error> {
        let project = self.wishes.project;
        let meant =
            project.git_root.iter().chain([&project.folder]).find(|it| it.parent() == Some(&above.path));
        if let Some(meant) = meant.filter(|_| project.git_root.as_ref() != Some(&above.path)) {
            above.refuse_links_under(&self.writable()?, self.ledger.host)?;
            let name = meant.file_name().unwrap_or_default().to_string_lossy();
            wanted.spec.target = box_path::target(&format!("{}/{name}", wanted.spec.target))?;
            wanted.spec.source = Some(meant.to_string_lossy().into());
        }
        self.add_workspace(&Wanted { is_workspace: true, ..wanted })
    }
}
