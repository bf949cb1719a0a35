//! The root filesystems of a Compose project's other services. Of lbox's own, they hold only the init
//! and the certificates that it adds.

use std::path::PathBuf;

use lbox_base::{Report, Result};
use lbox_plan::Sibling;
use lbox_runtime::fs::{Root, Stage};

use super::System;
use super::layout::{Image, Layout, Mapping};
use super::mounts::{Mounter, Sources};
use super::trust::Trust;
use crate::boxes::BoxDir;
use crate::{Launch, RootSource};

#[derive(Debug)]
pub(crate) struct SiblingRoot {
    pub root: Root,
    /// The mounts that must reach the service read-only.
    pub read_only: Vec<PathBuf>,
    pub(super) trust: Trust,
}

impl SiblingRoot {
    pub(super) fn assemble(
        sibling: &Sibling,
        (launch, dir, stage): (&Launch, &BoxDir, &Stage),
        sources: &mut Sources<'_>,
        mapping: &mut Mapping,
    ) -> Result<Self> {
        let name = &sibling.member.name;
        let Some(RootSource::Image { id, layers }) = launch.siblings.get(name) else {
            return Err(Report::new("it has no image").or_hint("run `lbox rebuild`"));
        };
        let own = format!("services/{name}");
        let (files, stage) = (dir.files(launch.record.generation).join(&own), stage.within(&own));
        let image = Image { dirs: &launch.dirs, id, layers };
        let before = Layout::of(&files)?;
        // Its files are stored under the dev container's ids, whoever has them in this image.
        let identify = |_: &Root| Ok((sources.ids, String::new()));
        let (root, layout) = image.mount(&files, &stage, before.as_ref(), mapping, identify)?;
        layout.save_if_changed(before.as_ref(), &files)?;

        let mounts = sources.open(&sibling.mounts, (&root, &stage), Mounter::Sibling(name))?;
        let system = System::of_sibling(sibling, &launch.plan, sources.ids);
        system.mount(&root, &stage)?;
        let trust = Trust::create(&stage, system.owner)?;
        system.mount_own_dir(&root, || trust.mount(&root))?;
        let read_only =
            mounts.attach(&root, [&sibling.command.working_dir], sibling.kernel.read_only_root)?;
        Ok(Self { root, read_only, trust })
    }
}
