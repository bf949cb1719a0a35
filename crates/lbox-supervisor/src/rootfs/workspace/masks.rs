//! The mounts that hide paths or make them read-only.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use lbox_base::text::one_line;
use lbox_base::{Context, Result};
use lbox_plan::{Mask, MaskedFiles, Patterns};
use lbox_runtime::fs::{Mount, Root, Stage};
use lbox_workspace::guard::{Folder, open_device};
use lbox_workspace::masks::{Finder, Found, Layers, Sentry, StandIns, Veil};
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::Errno;

use crate::Launch;
use crate::client::bare_internal;

#[derive(Debug)]
pub(super) struct Masks {
    sentry: Sentry,
    /// The project's folder, relative to the workspace.
    project: PathBuf,
    layers: Layers,
    /// Its layers for below and above the workspace.
    veil: Option<[PathBuf; 2]>,
    is_review: bool,
}

impl Masks {
    /// `staged` shows the host's workspace, with nothing on it yet. Without patterns, nothing is searched.
    pub fn find(
        staged: &Path,
        (launch, stage): (&Launch, &Stage),
        notices: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let (wanted, folder) = (&launch.plan.workspace, &launch.record.project.folder);
        let patterns = Patterns::new(&wanted.hidden, &wanted.read_only)?;
        if patterns.is_empty() {
            return Ok(None);
        }
        let step = "cannot prepare the hidden and read-only paths";
        let project = folder.strip_prefix(&wanted.root).context(step)?.to_owned();
        // A mount of its own, which the masks do not reach.
        let unmasked = Mount::bind(&staged.join(&project))?.as_fd().try_clone_to_owned().context(step)?;
        let before = MaskedFiles::of(&launch.dirs, folder)?;
        let mut sentry = Sentry::post(Finder::new(unmasked, patterns, &before))?;
        let now = MaskedFiles { files: sentry.masked().map(|found| found.file.clone()).collect() };
        if now != before {
            now.keep(&launch.dirs, folder)?;
        }
        notices.extend(sentry.masked().filter(|found| found.was_moved()).map(moved));

        let layers = Layers { whiteouts: stage.dir("whiteouts")?, stand_ins: stage.dir("stand-ins")? };
        let stand_ins = StandIns::new(&wanted.root);
        for found in sentry.masked().filter(|found| found.mask == Mask::Hidden) {
            let path = project.join(&found.path);
            layers.hide(staged, &path, found.file.is_folder, &stand_ins).context(step)?;
        }
        if wanted.review {
            let mut lasting = sentry.finder().absent_names(&wanted.hidden);
            lasting.retain(|path| layers.white_out(staged, &project.join(path)).is_ok());
            lasting.extend(sentry.masked().map(|found| found.path.clone()));
            sentry.disregard(lasting);
        }
        let mut masks = Self { sentry, project, layers, veil: None, is_review: wanted.review };
        if wanted.review {
            masks.draw_veil(staged, &wanted.hidden, stage, notices)?;
        }
        Ok(Some(masks))
    }

    fn draw_veil(
        &mut self,
        staged: &Path,
        hidden: &[String],
        stage: &Stage,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        // A new read-only match needs nothing, since no apply takes the box's version.
        if !hidden.is_empty() {
            let device = match open_device() {
                Ok(device) => device,
                Err(error) => {
                    notices.push(format!(
                        "cannot open /dev/fuse ({error}), so a new file that should be hidden stops the box; \
                         `lbox doctor` says more"
                    ));
                    return Ok(());
                }
            };
            let files =
                self.sentry.masked().filter(|it| it.mask == Mask::Hidden).map(|it| it.file.id).collect();
            let veil = Veil { hidden: hidden.into(), project: self.project.clone(), files };
            let workspace = Folder::open(staged).context("cannot open the workspace")?;
            self.veil =
                Some(veil.mount(bare_internal("veil", &[]), &stage.dir("veil")?, device, workspace)?);
        }
        self.sentry.rely_on_veil();
        Ok(())
    }

    /// For review mode: adds what hides paths to the `layers` of the host's files. Lowest first.
    pub fn surround(&self, layers: &mut Vec<PathBuf>) {
        if let Some([below, above]) = self.veil.clone() {
            layers.insert(0, below);
            layers.push(above);
        }
        layers.extend([self.layers.whiteouts.clone(), self.layers.stand_ins.clone()]);
    }

    /// Gives what tells when one of the mounts is lost.
    pub fn mount(self, view: &Root) -> Result<Sentry> {
        let mut pinned = BTreeSet::new();
        for found in self.sentry.masked() {
            let step = || format!("cannot make {} {}", found.path.display(), found.mask.name());
            self.mount_one(found, view, &mut pinned).map_err(|report| report.during(step()))?;
        }
        Ok(self.sentry)
    }

    fn mount_one(&self, found: &Found, view: &Root, pinned: &mut BTreeSet<PathBuf>) -> Result<()> {
        let path = self.project.join(&found.path);
        let is_folder = |file| fstat(file).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_dir());
        // The box may have put something of its own there before the pattern was added.
        if self.is_review && open(view, &path).map(is_folder) != Ok(found.file.is_folder) {
            return Ok(());
        }
        // The kernel refuses to rename a mount point, so each folder on the way becomes one.
        let parents: Vec<_> = path.ancestors().skip(1).filter(|it| *it != Path::new("")).collect();
        for parent in parents.into_iter().rev().filter(|parent| pinned.insert(parent.into())) {
            let folder = open(view, parent).context("cannot open its folder")?;
            Mount::bind_open(&folder).and_then(|pin| pin.attach(&folder)).context("cannot pin its folder")?;
        }
        let target = open(view, &path).context("cannot open it")?;
        let mask = match found.mask {
            Mask::Hidden => Mount::bind(&self.layers.stand_ins.join(&path))?,
            Mask::ReadOnly => Mount::bind_open(&target).context("cannot bind it")?,
        };
        pinned.insert(path);
        mask.read_only()?.attach(&target).context("cannot mount on it")
    }
}

/// A link at the end is opened itself, and one on the way is refused.
fn open(view: &Root, path: &Path) -> Result<OwnedFd, Errno> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat2(view, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS | ResolveFlags::BENEATH)
}

fn moved(found: &Found) -> String {
    let (path, mask, name) = (found.path.display(), found.mask.name(), &found.file.name);
    one_line(&format!("{path} stays {mask}, since it was {name}; a copy of it would not be"))
}
