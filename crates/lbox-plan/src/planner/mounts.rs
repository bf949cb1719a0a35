//! The workspace and every other mount.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use devcontainer_schema::MountKind;
use lbox_base::Result;
use lbox_base::text::short_hash;

use super::ledger::{Ledger, Phase};
use super::mounts_wanted::{SHARING, Wanted, last_for_each, others};
use super::options::{self, Options};
use super::wishes::Wishes;
use crate::error::Error;
use crate::exposure::{exposed_by, holds_engine, is_agent, is_engine, is_of_display};
use crate::host_path::{Resolved, expand_home};
use crate::{
    Exposed, Grant, Mount, MountSource, Service, Source, State, Volume, VolumeScope, box_path, values,
};

pub(super) struct Mounts {
    pub granted: Vec<Mount>,
    /// The places on the host where a box can make a symlink.
    pub writable: Vec<PathBuf>,
}

pub(super) fn mounts(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Mounts> {
    let mut mounter = Mounter::new(wishes, &wishes.options, ledger);
    mounter.ask_for_nesting()?;
    mounter.ask_for_folder()?;
    if let Some(spec) = &wishes.workspace_mount
        && let Some(wanted) = Wanted::new(spec.clone(), Source::File, ledger)?
    {
        mounter.add_workspace(&Wanted { is_workspace: true, ..wanted })?;
    }
    for wanted in others(wishes, ledger)? {
        match (&wishes.options.service, wanted.source) {
            (Some(service), Source::Compose) => {
                ledger.for_service(service, || Ok(mounter.add_of_service(wanted)?))?
            }
            _ => mounter.add(&wanted)?,
        }
    }
    Ok(mounter.finish()?)
}

/// A Compose service beside the dev container has only what it lists.
pub(super) fn of_sibling(wishes: &Wishes<'_>, options: &Options, ledger: &Ledger<'_>) -> Result<Vec<Mount>> {
    let mut mounter = Mounter { is_sibling: true, ..Mounter::new(wishes, options, ledger) };
    let specs = options.mounts.iter().map(|spec| (spec.clone(), Source::Compose)).collect();
    for wanted in last_for_each(specs, ledger)? {
        if wanted.spec.target.starts_with('~') {
            return Err(Error::invalid("mount target", &wanted.spec.target, "an absolute path").into());
        }
        mounter.add_of_service(wanted)?;
    }
    Ok(mounter.finish()?.granted)
}

struct Mounter<'a> {
    wishes: &'a Wishes<'a>,
    options: &'a Options,
    is_sibling: bool,
    ledger: &'a Ledger<'a>,
    granted: Vec<Mount>,
    /// Every bind source that was looked at, granted or not.
    binds: Vec<Resolved>,
}

impl<'a> Mounter<'a> {
    fn new(wishes: &'a Wishes<'a>, options: &'a Options, ledger: &'a Ledger<'a>) -> Self {
        Self { wishes, options, is_sibling: false, ledger, granted: Vec::new(), binds: Vec::new() }
    }

    fn ask_for_nesting(&self) -> Result<(), Error> {
        let project = self.wishes.project;
        let Some(outer) = project.within.clone() else { return Ok(()) };
        let is_granted = self.ledger.granted(Grant::Nested { outer: outer.clone() }, Source::Folder);
        if !is_granted && self.ledger.phase == Phase::Start {
            return Err(Error::NestingNotGranted { folder: project.folder.clone(), outer });
        }
        Ok(())
    }

    fn ask_for_folder(&self) -> Result<(), Error> {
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
    fn add_workspace(&mut self, wanted: &Wanted) -> Result<(), Error> {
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

    fn add_of_service(&mut self, wanted: Wanted) -> Result<(), Error> {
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

    fn resolve(&self, written: &str) -> Result<Resolved, Error> {
        Resolved::new(
            &self.wishes.project.folder.join(expand_home(Path::new(written), &self.ledger.host.home)),
        )
    }

    fn add(&mut self, wanted: &Wanted) -> Result<(), Error> {
        wanted.name_ignored_options(self.ledger);
        let spec = &wanted.spec;
        let source = match spec.kind {
            MountKind::Bind => self.bind(wanted)?,
            MountKind::Volume => Some(MountSource::Volume(self.volume(wanted)?)),
            MountKind::Tmpfs => Some(MountSource::Tmpfs {
                size: spec.tmpfs_size,
                mode: spec.tmpfs_mode,
                exec: wanted.has_option(&["exec"]),
            }),
        };
        if let Some(source) = source {
            self.granted.retain(|earlier| earlier.target != spec.target);
            self.granted.push(wanted.mount(source));
        }
        Ok(())
    }

    fn bind(&mut self, wanted: &Wanted) -> Result<Option<MountSource>, Error> {
        let Self { wishes, ledger, .. } = *self;
        let (folder, written) = (&wishes.project.folder, wanted.spec.source.as_deref().unwrap_or_default());
        let resolved = self.resolve(written)?;
        if is_agent(&resolved, ledger.host) {
            return Ok(self.in_place_of_host(wanted, Service::Agent));
        }
        if is_engine(&resolved, ledger.host) {
            return Ok(self.in_place_of_host(wanted, Service::Engine));
        }
        let path = resolved.path.clone();
        let allowed = if path == *folder {
            true
        } else if holds_engine(&resolved, ledger.host) {
            ledger.notice(format!(
                "{written} is not mounted: the host's container engine is never given to a box"
            ));
            false
        } else if path.starts_with(folder) || path == Path::new("/dev/null") {
            true
        } else if path.starts_with("/dev") && !path.starts_with("/dev/shm") {
            options::device(&path.to_string_lossy(), wanted.source, ledger);
            false
        } else if is_of_display(&path) && !resolved.exists()? {
            ledger.notice(format!("{written} is not mounted: this computer has no such display"));
            false
        } else {
            self.ask_for_bind(wanted, &path)
        };
        if allowed && ledger.phase == Phase::Start && !resolved.exists()? {
            resolved.refuse_links_under(&self.writable()?, ledger.host)?;
            if !path.starts_with(folder)
                || !self.options.volume_sources.iter().any(|source| source == written)
            {
                let (target, asker) = (wanted.spec.target.clone(), wanted.source.name());
                return Err(Error::MissingSource { path, target, asker });
            }
            ledger.create_at_start(&path);
        }
        self.binds.push(resolved);
        Ok(allowed.then_some(MountSource::Bind(path)))
    }

    /// The host's socket is never mounted. lbox's own takes its place, unless that is switched off.
    fn in_place_of_host(&self, wanted: &Wanted, service: Service) -> Option<MountSource> {
        let (target, is_on) = (&wanted.spec.target, self.wishes.services(self.ledger).contains(&service));
        if self.is_sibling && service == Service::Agent {
            self.ledger
                .notice(format!("nothing is mounted at {target}: only the dev container gets an SSH agent"));
            return None;
        }
        let what = if service == Service::Agent { "confirming SSH agent" } else { "private Podman" };
        self.ledger.notice(if is_on {
            format!("{target} is the box's {what}, in place of the host's socket")
        } else {
            format!("nothing is mounted at {target}: the box's {what} is switched off, and the host's socket is never given")
        });
        let is_there = service == Service::Engine
            && !self.is_sibling
            && ["/var/run/docker.sock", "/run/docker.sock"].contains(&target.as_str());
        (is_on && !is_there).then_some(MountSource::Socket(service))
    }

    fn ask_for_bind(&self, wanted: &Wanted, path: &Path) -> bool {
        let Wanted { spec, source, is_workspace } = wanted;
        let exposes = exposed_by(path, !spec.read_only, self.ledger.host);
        if *is_workspace && !spec.read_only && self.wishes.parsed.git_root.map(Path::new) == Some(path) {
            return self.ledger.granted(Grant::GitRoot { path: path.into(), exposes }, Source::Folder);
        }
        let grant = Grant::Mount {
            source: path.into(),
            target: spec.target.clone(),
            read_only: spec.read_only,
            is_socket: path.metadata().is_ok_and(|found| found.file_type().is_socket()),
            exposes,
        };
        self.ledger.granted(grant, *source)
    }

    /// A shared volume that is not granted becomes the project's own.
    fn volume(&self, wanted: &Wanted) -> Result<Volume, Error> {
        let Wanted { spec, source, .. } = wanted;
        let seed = !spec.volume_nocopy;
        let Some(name) = &spec.source else {
            return Ok(Volume { name: short_hash(&spec.target, 16), scope: VolumeScope::Anonymous, seed });
        };
        if name.contains('/') {
            return Err(Error::invalid("volume name", name, "`type=bind` to mount a path"));
        }
        if self.options.sibling_volumes.contains(name) {
            return Ok(Volume { name: file_name(name), scope: VolumeScope::Sibling, seed });
        }
        let name = file_name(name);
        let grant = Grant::SharedVolume {
            name: name.clone(),
            target: spec.target.clone(),
            read_only: spec.read_only,
        };
        let shared = wanted.has_option(&SHARING) && self.ledger.granted(grant, *source);
        Ok(Volume { name, scope: if shared { VolumeScope::Shared } else { VolumeScope::Project }, seed })
    }

    /// The project counts even when it is not mounted, and lbox's data holds every box's files.
    fn writable(&self) -> Result<Vec<PathBuf>, Error> {
        let mut places =
            vec![self.wishes.project.folder.clone(), Resolved::new(&self.ledger.host.dirs.data)?.path];
        places.extend(self.granted.iter().filter_map(|mount| match &mount.source {
            MountSource::Bind(path) if !mount.read_only => Some(path.clone()),
            _ => None,
        }));
        Ok(places)
    }

    fn finish(mut self) -> Result<Mounts, Error> {
        let writable = self.writable()?;
        for source in &self.binds {
            self.ledger.note_followed(source);
        }
        self.ledger.note_writable(&writable);
        for (target, file) in &self.options.texts {
            // What `devcontainer.json` or the user mounts there wins.
            if !self.granted.iter().any(|mount| mount.target == *target) {
                let source = MountSource::Text(file.clone());
                self.granted.push(Mount { source, target: target.clone(), read_only: true });
            }
        }
        self.granted.sort_by_key(|mount| box_path::depth(&mount.target));
        Ok(Mounts { granted: self.granted, writable })
    }
}

/// Names are often made from the folder's, which can be anything. Distinct names stay distinct.
fn file_name(volume: &str) -> String {
    let plain = volume.replace(|c| !values::is_name_char(c), "_");
    let plain = plain[..plain.len().min(120)].trim_start_matches(['.', '-']);
    if plain == volume { plain.into() } else { format!("{plain}_{}", short_hash(volume, 12)) }
}
