//! The workspace and every other mount.

mod bind;
mod volume;
mod wanted;
mod workspace;

use std::path::{Path, PathBuf};

use devcontainer_schema::MountKind;
use lbox_base::Result;

use self::wanted::{Wanted, last_for_each, others};
use super::devices::Devices;
use super::ledger::Ledger;
use super::options::Options;
use super::wishes::Wishes;
use crate::error::Error;
use crate::host_path::{Resolved, expand_home};
use crate::{Mount, MountSource, Source, box_path};

pub(super) struct Mounts {
    pub granted: Vec<Mount>,
    /// The places on the host where a box can make a symlink.
    pub writable: Vec<PathBuf>,
    /// Whether a device needs the user's groups.
    pub host_groups: bool,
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
    mounter.devices.add_all(&wishes.options.devices, wishes.source_of_options(), ledger)?;
    mounter.devices.add_wishes(wishes, ledger)?;
    Ok(mounter.finish()?)
}

/// A Compose service beside the dev container has only what it lists.
pub(super) fn of_sibling(wishes: &Wishes<'_>, options: &Options, ledger: &Ledger<'_>) -> Result<Mounts> {
    let mut mounter = Mounter { is_sibling: true, ..Mounter::new(wishes, options, ledger) };
    let specs = options.mounts.iter().map(|spec| (spec.clone(), Source::Compose)).collect();
    for wanted in last_for_each(specs, ledger)? {
        if wanted.spec.target.starts_with('~') {
            return Err(Error::invalid("mount target", &wanted.spec.target, "an absolute path").into());
        }
        mounter.add_of_service(wanted)?;
    }
    mounter.devices.add_all(&options.devices, Source::Compose, ledger)?;
    Ok(mounter.finish()?)
}

struct Mounter<'a> {
    wishes: &'a Wishes<'a>,
    options: &'a Options,
    is_sibling: bool,
    ledger: &'a Ledger<'a>,
    granted: Vec<Mount>,
    /// Every bind source that was looked at, granted or not.
    binds: Vec<Resolved>,
    devices: Devices,
}

impl<'a> Mounter<'a> {
    fn new(wishes: &'a Wishes<'a>, options: &'a Options, ledger: &'a Ledger<'a>) -> Self {
        let (granted, binds, devices) = Default::default();
        Self { wishes, options, is_sibling: false, ledger, granted, binds, devices }
    }

    fn resolve(&self, written: &str) -> Result<Resolved, Error> {
        let project = self.wishes.project;
        let folder = project
            .run
            .as_ref()
            .filter(|_| project.config.is_none())
            .map_or(&project.folder, |run| &run.folder);
        Resolved::new(&folder.join(expand_home(Path::new(written), &self.ledger.host.home)))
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
        // A mount wins, as it may be the user's own.
        self.devices.mounts.retain(|device| self.granted.iter().all(|mount| mount.target != device.target));
        self.granted.append(&mut self.devices.mounts);
        self.granted.sort_by_key(|mount| box_path::depth(&mount.target));
        Ok(Mounts { granted: self.granted, writable, host_groups: self.devices.host_groups })
    }
}
