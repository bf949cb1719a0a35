//! The git guard's mounts.

use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};
use lbox_plan::{MountSource, Plan};
use lbox_runtime::fs::{Mount, Root, Stage};
use lbox_workspace::guard::layout::{self, Linked};
use lbox_workspace::guard::{self, Folder, seed};
use lbox_workspace::review::main_repository;
use rustix::fs::{FileType, FsWord, fstat, statfs};
use rustix::process::Pid;

use super::{Site, review};
use crate::client::bare_internal;
use crate::rootfs::mounts::Mounts;
use crate::rootfs::pin::Pins;

const GIT: &str = ".git";
/// Where a linked worktree's main repository waits on the stage.
const MAIN: &str = "git-main";
const FUSE_MAGIC: FsWord = 0x6573_5546;
const OFF: &str = "`git_guard = false` in your settings starts the box without the guard";

pub(super) fn mount(site: Site<'_>, notices: &mut Vec<String>) -> Result<()> {
    let guard = |notices| {
        let tree = Folder::open(site.view.path()).context("cannot open the workspace")?;
        match tree.kind(GIT.as_ref()) {
            None => Ok(()),
            Some(FileType::Directory) => guard_folder(site, &tree, GIT.as_ref(), notices),
            Some(FileType::RegularFile) => {
                make_read_only(&tree, GIT.as_ref())?;
                match layout::inner(&tree, &site.launch.plan.workspace.root) {
                    Some(git) => guard_folder(site, &tree, &git, notices),
                    None => guard_linked(site, &tree, notices),
                }
            }
            Some(_) => Err(Report::new(".git is neither a folder nor a plain file")),
        }
    };
    guard(notices).map_err(|report| report.during("cannot guard the repository").or_hint(OFF))
}

/// A repository in the workspace needs no guard, since the overlay covers it. `host` shows the host's files.
pub(super) fn mount_for_review(site: Site<'_>, host: &Path, notices: &mut Vec<String>) -> Result<()> {
    let tree = Folder::open(host).context("cannot open the workspace")?;
    guard_linked(site, &tree, notices).map_err(|report| report.during("cannot give the box its repository"))
}

fn guard_folder(site: Site<'_>, tree: &Folder, git: &Path, notices: &mut Vec<String>) -> Result<()> {
    let root = &site.launch.plan.workspace.root;
    let mut pins = Pins::default();
    pins.note_writable("/");
    pins.pin_parents(site.view, &format!("/{}", git.display()))?;
    let real = tree.child(git).with_context(|| format!("cannot open {}", git.display()))?;
    for pointer in layout::pointers(&real, &root.join(git), root) {
        if tree.kind(&pointer) == Some(FileType::RegularFile) {
            make_read_only(tree, &pointer)?;
        }
    }
    match guard::open_device() {
        Ok(device) => {
            let private = seed::seed(&real, &store(site, &root.join(git)), notices)?;
            serve(&site.view.path().join(git), device, real, private)
        }
        Err(error) => {
            notices.push(no_fuse(&error, "git's config and hooks are read-only, which protects less"));
            fall_back(site.view, pins, tree, (git, &real))
        }
    }
}

/// The worktree's own folder is a second filter, since the rules keep `worktrees` private.
fn guard_linked(site: Site<'_>, tree: &Folder, notices: &mut Vec<String>) -> Result<()> {
    let Some(linked) = Linked::find(tree, &site.launch.plan.workspace.root) else { return Ok(()) };
    let Linked { common, own, .. } = &linked;
    let step = || format!("cannot open {}", common.display());
    let real = Folder::open(common).with_context(step)?;
    if fstat(&real).with_context(step)?.st_uid != 0 {
        notices.push(format!("the box has no repository: its user would not own {}", common.display()));
        return Ok(());
    }
    let (device, own_device) = match guard::open_device().and_then(|one| Ok((one, guard::open_device()?))) {
        Ok(devices) => devices,
        Err(error) => {
            notices.push(no_fuse(&error, "the box does not get this worktree's repository"));
            return Ok(());
        }
    };
    let is_review = site.launch.plan.workspace.review;
    let real = if is_review { review::over_main_repository(common, site.dir, site.stage)? } else { real };
    let own_real = real.child(own).with_context(step)?;
    let private = seed::seed(&real, &store(site, common), notices)?;
    let own_private = seed::seed(&own_real, &store(site, &common.join(own)), notices)?;
    private.ensure(own).context("cannot make a place for the worktree")?;
    seed::lock_worktree(&own_private)?;
    redirect_submodules(site, &linked, &own_real, &own_private)?;
    let place = site.stage.dir(MAIN)?;
    serve(&place, device, real, private)?;
    serve(&place.join(own), own_device, own_real, own_private)
}

/// A submodule and its git folder name each other by relative paths, which lead nowhere once the worktree
/// shows at another place.
fn redirect_submodules(site: Site<'_>, linked: &Linked, real: &Folder, private: &Folder) -> Result<()> {
    let (plan, own) = (&site.launch.plan, linked.common.join(&linked.own));
    let Some((shown, _)) = workspace_in_box(plan) else { return Ok(()) };
    let tree = Folder::open(site.view.path()).context("cannot open the workspace")?;
    for (number, (git, place)) in layout::submodules(real, &own, &plan.workspace.root).iter().enumerate() {
        let pointer = place.join(GIT);
        if tree.kind(&pointer) != Some(FileType::RegularFile) {
            continue;
        }
        seed::set_work_tree(private, git, &shown.join(place))?;
        let step = || format!("cannot redirect {}", pointer.display());
        let target = linked.common_seen_from(&shown).join(&linked.own).join(git);
        let file = site.stage.dir("git-pointers")?.join(number.to_string());
        fs::write(&file, format!("gitdir: {}\n", target.display())).with_context(step)?;
        Mount::bind(&file)?
            .read_only()?
            .attach(tree.entry(&pointer).with_context(step)?)
            .with_context(step)?;
    }
    Ok(())
}

/// Where the dev container has the workspace, and whether read-only.
fn workspace_in_box(plan: &Plan) -> Option<(PathBuf, bool)> {
    plan.mounts.iter().find_map(|mount| match &mount.source {
        MountSource::Bind(source) => Some((
            Path::new(&mount.target).join(plan.workspace.root.strip_prefix(source).ok()?),
            mount.read_only,
        )),
        _ => None,
    })
}

/// Adds a linked worktree's main repository to the dev container's `mounts`, if [`mount`] has prepared it.
pub(in crate::rootfs) fn add_main_repository(plan: &Plan, stage: &Stage, mounts: &mut Mounts) -> Result<()> {
    let (place, root) = (stage.dir(MAIN)?, &plan.workspace.root);
    if !is_served(&place) {
        return Ok(());
    }
    let linked = Folder::open(root).ok().and_then(|tree| Linked::find(&tree, root));
    if let Some((linked, (shown, read_only))) = linked.zip(workspace_in_box(plan)) {
        mounts.add(linked.common_seen_from(&shown).to_string_lossy().into(), Mount::bind(&place)?, read_only);
    }
    Ok(())
}

/// Fails unless each guard that is mounted in `root` has reached the container whose init this is.
pub(crate) fn check_arrival(root: &Root, init: Pid) -> Result<()> {
    let count = |process: &str, below: &Path| -> Result<usize> {
        let table = fs::read(format!("/proc/{process}/mountinfo")).context("cannot list the mounts")?;
        let table = String::from_utf8_lossy(&table);
        let guards = table.lines().filter(|line| line.contains(" - fuse.lbox-guard "));
        Ok(guards
            .filter_map(|line| line.split(' ').nth(4))
            .filter(|at| Path::new(at).starts_with(below))
            .count())
    };
    let sent = count("self", root.path())?;
    if sent > 0 && count(&init.as_raw_nonzero().to_string(), "/".as_ref())? < sent {
        return Err(Report::new("refusing to start: the git guard did not reach the box").or_hint(OFF));
    }
    Ok(())
}

fn store(site: Site<'_>, git_folder: &Path) -> PathBuf {
    let [.., for_review] = main_repository(&site.dir.review());
    let usual = site.dir.git_store(git_folder);
    if site.launch.plan.workspace.review {
        for_review.join(usual.file_name().unwrap_or_default())
    } else {
        usual
    }
}

fn serve(place: &Path, device: OwnedFd, real: Folder, private: Folder) -> Result<()> {
    guard::mount(bare_internal("guard", &[]), place, device, real.into(), private.into())?;
    if is_served(place) { Ok(()) } else { Err(Report::new("the git guard does not answer")) }
}

fn is_served(place: &Path) -> bool {
    statfs(place).is_ok_and(|found| found.f_type == FUSE_MAGIC)
}

fn no_fuse(error: &io::Error, outcome: &str) -> String {
    format!("the git guard cannot open /dev/fuse ({error}), so {outcome}; `lbox doctor` says more")
}

fn fall_back(view: &Root, mut pins: Pins, tree: &Folder, (top, real): (&Path, &Folder)) -> Result<()> {
    for git in layout::git_folders(real) {
        // If this fails, something else has that name, or the box cannot make it either.
        let _ = real.ensure(&git.join("hooks"));
        for path in ["config", "config.worktree", "hooks"].map(|name| top.join(&git).join(name)) {
            if tree.kind(&path).is_some() {
                pins.pin_parents(view, &format!("/{}", path.display()))?;
                make_read_only(tree, &path)?;
            }
        }
    }
    Ok(())
}

fn make_read_only(tree: &Folder, path: &Path) -> Result<()> {
    let step = || format!("cannot make {} read-only", path.display());
    let entry = tree.entry(path).with_context(step)?;
    Mount::bind_open(&entry).with_context(step)?.read_only()?.attach(&entry).with_context(step)
}
