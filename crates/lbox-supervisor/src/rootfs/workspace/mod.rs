//! The workspace as a box sees it.
//!
//! It is prepared once, on the stage, and every mount that shows a part of it is taken from there. So
//! what protects it holds in the dev container, the engine and each service alike.

pub(crate) mod guard;
mod masks;
mod review;

use std::path::Path;

use lbox_base::{Context, Result};
use lbox_runtime::fs::{Kind, Mount, Root, Stage};
use lbox_workspace::masks::Sentry;
use rustix::fs::OFlags;

use self::masks::Masks;
use super::pin::Pins;
use crate::Launch;
use crate::boxes::BoxDir;

/// What each protection works with.
#[derive(Debug, Clone, Copy)]
struct Site<'a> {
    launch: &'a Launch,
    dir: &'a BoxDir,
    stage: &'a Stage,
    /// The Plan's `workspace.root` on the stage. The box gets whatever is mounted below it.
    view: &'a Root,
}

#[derive(Debug)]
pub(super) struct Workspace<'a> {
    launch: &'a Launch,
    stage: &'a Stage,
    view: Root,
    pub sentry: Option<Sentry>,
}

impl<'a> Workspace<'a> {
    /// `host` is a mount of the host's folder.
    pub fn prepare(
        host: &Mount,
        (launch, dir, stage): (&'a Launch, &BoxDir, &'a Stage),
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let (wanted, place) = (&launch.plan.workspace, stage.dir("workspace")?);
        host.attach_at(&place)?;
        let masks = Masks::find(&place, (launch, stage), notices)?;
        let view = if wanted.review {
            let mut layers = review::host_layers(&place, &wanted.root, stage, notices)?;
            if let Some(masks) = &masks {
                masks.surround(&mut layers);
            }
            review::mount(&layers, &wanted.root, dir, stage, notices)?
        } else {
            Root::open(&place)?
        };
        let site = Site { launch, dir, stage, view: &view };
        if wanted.review {
            guard::mount_for_review(site, &place, notices)?;
        } else if wanted.guard {
            guard::mount(site, notices)?;
        }
        let sentry = masks.map(|masks| masks.mount(&view)).transpose()?;
        Ok(Self { launch, stage, view, sentry })
    }

    /// A mount of a host path at or below the workspace.
    pub fn part(&self, source: &Path) -> Result<Mount> {
        let wanted = &self.launch.plan.workspace;
        let step = || format!("cannot mount {}", source.display());
        let below = source.strip_prefix(&wanted.root).with_context(step)?;
        // The host's workspace gets no folder for a mount, and the box may have deleted its own.
        if wanted.review
            && self.view.open_at(Path::new(".").join(below), OFlags::PATH | OFlags::NOFOLLOW).is_err()
        {
            let kind = if source.is_file() { Kind::File } else { Kind::Directory };
            self.view.ensure(below, kind).with_context(step)?;
        }
        Mount::bind(&self.view.path().join(below)).map_err(|mut report| {
            let (staged, real) = (self.view.path().to_string_lossy(), wanted.root.to_string_lossy());
            report.message = report.message.replacen(&*staged, &real, 1);
            report
        })
    }

    /// Puts the workspace in its place in a mount of `source`, if that is a folder above it.
    pub fn cover(&self, source: &Path, mount: Mount) -> Result<Mount> {
        let root = &self.launch.plan.workspace.root;
        let Ok(below) = root.strip_prefix(source) else { return Ok(mount) };
        let (place, target) = (self.stage.dir("above")?, format!("/{}", below.display()));
        mount.attach_at(&place)?;
        let (above, mut pins) = (Root::open(&place)?, Pins::default());
        pins.note_writable("/");
        pins.pin_parents(&above, &target)?;
        above.mount(&target, &self.part(root)?)?;
        let covered = Mount::bind(&place);
        self.stage.detach("above");
        covered
    }
}
