//! The mounts that are asked for, before any source is looked at.

use devcontainer_schema::{Mount as Spec, MountKind};
use lbox_base::{Report, Result};

use crate::error::Error;
use crate::planner::ledger::Ledger;
use crate::planner::wishes::Wishes;
use crate::{Mount, MountSource, Service, Source, box_path};

const MAX_MOUNTS: usize = 256;
/// Options that ask for one volume for all projects. Docker takes the label too, so a file can use it.
pub(super) const SHARING: [&str; 5] =
    ["volume-label=lbox.shared", "volume-label=lbox.shared=true", "external", "external=true", "external=1"];

/// A mount whose target is checked.
pub(super) struct Wanted {
    pub spec: Spec,
    pub source: Source,
    pub is_workspace: bool,
}

impl Wanted {
    pub fn new(mut spec: Spec, source: Source, ledger: &Ledger<'_>) -> Result<Option<Self>> {
        // This is what remains of `${localEnv:A}/${localEnv:B}` on both sides.
        let is_bare_slash = spec.target == "/" && spec.source.as_deref() == Some("/");
        if spec.target.is_empty() || is_bare_slash || (spec.kind == MountKind::Bind && spec.source.is_none())
        {
            let known = spec.source.as_ref().unwrap_or(&spec.target);
            ledger.notice(format!(
                "a mount of {source} is left out, as a variable in it has no value: {known}"
            ));
            return Ok(None);
        }
        // `${localEnv:SSH_AUTH_SOCK}` on both sides.
        if spec.target == Service::Agent.socket() {
            return Ok(None);
        }
        if box_path::is_kernels(&spec.target) {
            ledger.notice(format!("the mount at {} is left out: a box has its own", spec.target));
            return Ok(None);
        }
        spec.target = box_path::target(&spec.target).map_err(|error| Report::from(error).during(source))?;
        Ok(Some(Self { spec, source, is_workspace: false }))
    }

    pub fn has_option(&self, spellings: &[&str]) -> bool {
        self.spec.other.iter().any(|option| spellings.contains(&option.as_str()))
    }

    pub fn mount(&self, source: MountSource) -> Mount {
        Mount { source, target: self.spec.target.clone(), read_only: self.spec.read_only }
    }

    pub fn name_ignored_options(&self, ledger: &Ledger<'_>) {
        let is_known = |option: &str| match self.spec.kind {
            MountKind::Volume => SHARING.contains(&option),
            MountKind::Tmpfs => matches!(option, "exec" | "noexec"),
            MountKind::Bind => false,
        };
        let propagation = self.spec.bind_propagation.iter().filter(|mode| !mode.ends_with("private"));
        for option in self.spec.other.iter().filter(|option| !is_known(option)).chain(propagation) {
            ledger.notice(format!("the option {option} of the mount at {} is ignored", self.spec.target));
        }
    }
}

/// All but the workspace. The last for each target wins, so the user's own replace the team's.
pub(super) fn others(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Vec<Wanted>> {
    // An image's VOLUME is an ordinary folder of the box, unless that would make it read-only.
    let volumes = wishes.image.volumes.iter().filter(|_| wishes.options.kernel.read_only_root);
    let specs: Vec<_> = volumes
        .map(|target| (Spec { target: target.clone(), ..Spec::default() }, Source::Image))
        .chain(wishes.merged.mounts.iter().map(|mount| (mount.value.clone(), mount.source)))
        .chain(wishes.options.mounts.iter().map(|spec| (spec.clone(), wishes.source_of_options())))
        .chain(wishes.personal_mounts(ledger)?.into_iter().map(|spec| (spec, Source::Settings)))
        .collect();
    last_for_each(specs, ledger)
}

pub(super) fn last_for_each(specs: Vec<(Spec, Source)>, ledger: &Ledger<'_>) -> Result<Vec<Wanted>> {
    if specs.len() > MAX_MOUNTS {
        return Err(Error::TooMany { what: "mounts", limit: MAX_MOUNTS }.into());
    }
    let mut all = Vec::<Wanted>::new();
    for (spec, source) in specs {
        if let Some(wanted) = Wanted::new(spec, source, ledger)? {
            all.retain(|earlier| earlier.spec.target != wanted.spec.target);
            all.push(wanted);
        }
    }
    Ok(all)
}
