//! All that is mounted in a service: volumes, binds, tmpfs, secrets and configs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use devcontainer_schema::{Mount, MountKind};
use lbox_base::Result;
use lbox_base::text::short_hash;
use lbox_compose::model::{self, FileSource, FileUse, MountSource, Service};

use super::Stack;
use crate::error::Error;
use crate::planner::ledger::Ledger;
use crate::planner::options::Options;
use crate::{ImageFacts, TextFile, box_path, values};

/// Of several mounts for one target, the last counts.
pub(super) fn add(
    options: &mut Options,
    service: &Service,
    stack: &Stack,
    images: &ImageFacts,
    ledger: &Ledger<'_>,
) -> Result<()> {
    let mut lender = Lender { stack, images, ledger, options, seen: BTreeSet::new() };
    lender.add_declared(service, false);
    lender.add_listed(service, false)?;
    for (uses, sources) in
        [(&service.configs, &stack.model.configs), (&service.secrets, &stack.model.secrets)]
    {
        for used in uses {
            add_file(options, used, sources, stack, ledger)?;
        }
    }
    Ok(())
}

/// Gathers the mounts of a service, and of those that lend it theirs through `volumes_from`.
struct Lender<'a> {
    stack: &'a Stack,
    images: &'a ImageFacts,
    ledger: &'a Ledger<'a>,
    options: &'a mut Options,
    seen: BTreeSet<&'a str>,
}

impl<'a> Lender<'a> {
    /// The `VOLUME`s of a sibling's image.
    fn add_declared(&mut self, service: &Service, read_only: bool) {
        let declared = self.images.services.get(&service.name).into_iter().flat_map(|image| &image.volumes);
        for target in declared {
            let (source, target) = (self.unnamed(service, target), target.clone());
            self.options.mounts.push(Mount { source, target, read_only, ..Mount::default() });
        }
    }

    fn add_listed(&mut self, service: &'a Service, read_only: bool) -> Result<()> {
        for from in &service.volumes_from {
            if self.seen.insert(&from.service) {
                let lender = self.stack.model.service(&from.service)?;
                self.add_declared(lender, read_only || from.read_only);
                self.add_listed(lender, read_only || from.read_only)?;
            }
        }
        let is_lent = self.options.service.as_ref() != Some(&service.name);
        for wanted in &service.mounts {
            let mut mount = self.mount(service, wanted)?;
            mount.read_only |= read_only || wanted.read_only;
            if !is_lent || mount.kind != MountKind::Tmpfs {
                self.options.mounts.push(mount);
            }
        }
        Ok(())
    }

    fn mount(&mut self, service: &Service, wanted: &model::Mount) -> Result<Mount, Error> {
        let target = wanted.target.clone();
        match &wanted.source {
            MountSource::Bind { path, create } => {
                let mount = bind(path, &target)?;
                self.options.volume_sources.extend(mount.source.clone().filter(|_| *create));
                Ok(mount)
            }
            MountSource::Tmpfs { options } => {
                Ok(Mount { target, ..values::tmpfs(&format!(":{}", options.join(",")))? })
            }
            MountSource::Volume { name: None, no_copy, .. } => {
                let source = self.unnamed(service, &target);
                Ok(Mount { source, target, volume_nocopy: *no_copy, ..Mount::default() })
            }
            MountSource::Volume { name: Some(key), no_copy, subpath } => {
                Ok(Mount { volume_nocopy: *no_copy, ..self.named(key, subpath.as_deref(), target)? })
            }
        }
    }

    /// Only an external volume asks to be shared. A `name` alone keeps it the project's, as in `mounts`.
    fn named(&self, key: &str, subpath: Option<&str>, target: String) -> Result<Mount, Error> {
        let volume = self.stack.model.volumes.get(key).cloned().unwrap_or_default();
        if let Some(folder) = &volume.bind {
            let path = subpath.map_or_else(|| folder.clone(), |below| folder.join(below));
            return Ok(Mount { read_only: volume.read_only, ..bind(&path, &target)? });
        }
        let mut name = volume.name.unwrap_or_else(|| key.into());
        if let Some(subpath) = subpath {
            self.ledger.notice(format!("{target} is a volume of its own: subpath is not supported"));
            name = format!("{name}-{}", short_hash(subpath, 12));
        }
        let other = volume.external.then(|| "external".into()).into_iter().collect();
        Ok(Mount { source: Some(name), target, other, ..Mount::default() })
    }

    /// Compose keeps a service's anonymous volumes when it makes the container anew, and a database often
    /// has no other. So a sibling's get a name. The dev container's go with it, as under the reference CLI.
    fn unnamed(&mut self, service: &Service, target: &str) -> Option<String> {
        let place = box_path::target(target).unwrap_or_else(|_| target.into());
        let name = format!("{}-{}", service.name, short_hash(place, 12));
        let name = Some(name).filter(|_| service.name != self.stack.own.name);
        self.options.sibling_volumes.extend(name.clone());
        name
    }
}

fn bind(path: &Path, target: &str) -> Result<Mount, Error> {
    let source = path.to_str().ok_or_else(|| Error::PathNotText(path.into()))?;
    Ok(Mount {
        kind: MountKind::Bind,
        source: Some(source.into()),
        target: target.into(),
        ..Mount::default()
    })
}

/// A secret or a config.
fn add_file(
    options: &mut Options,
    used: &FileUse,
    sources: &BTreeMap<String, FileSource>,
    stack: &Stack,
    ledger: &Ledger<'_>,
) -> Result<(), Error> {
    let FileUse { source, target, uid, gid, mode } = used;
    let text = match sources.get(source) {
        Some(FileSource::File(path)) => {
            if uid.or(*gid).or(*mode).is_some() {
                ledger.notice(format!("{target} keeps the owner and mode of its file, as under Compose"));
            }
            options.mounts.push(Mount { read_only: true, ..bind(path, target)? });
            return Ok(());
        }
        Some(FileSource::Content(text)) => Ok(text.clone()),
        Some(FileSource::Environment(name)) => {
            stack.variable(name, ledger).ok_or_else(|| format!("{name} is not set, or not granted"))
        }
        Some(FileSource::External) | None => Err(format!("{source} is external, which needs a swarm")),
    };
    match text {
        Ok(text) => {
            let (uid, gid, mode) = (uid.unwrap_or(0), gid.unwrap_or(0), mode.unwrap_or(0o444) & 0o777);
            if uid.max(gid) > u16::MAX.into() {
                return Err(Error::invalid("owner", &format!("{uid}:{gid}"), "ids up to 65535"));
            }
            options.texts.insert(box_path::target(target)?, TextFile { text, uid, gid, mode });
        }
        Err(why) => ledger.notice(format!("{target} is left out: {why}")),
    }
    Ok(())
}
