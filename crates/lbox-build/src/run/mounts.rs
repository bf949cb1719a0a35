//! `RUN --mount`.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use lbox_base::{Context, Report, Result};
use lbox_recipe::{Access, Mount as Wanted, Tree};
use lbox_runtime::fs::{Mount, Overlay, Root, Stage, copy_tree};
use lbox_runtime::ids::{BOX_IDS, stored_id};
use rustix::fs::OFlags;

use super::cache::Cache;
use super::ssh::Relay;
use super::{RunSettings, rootfs};
use crate::context::Exported;
use crate::copy::{IMAGE_ROOT, Input};

const SCRIPT: Access = Access { uid: 0, gid: 0, mode: 0o755 };

/// What mounts are made from.
pub(super) struct Sources<'a, 'input> {
    pub settings: &'a RunSettings,
    pub caches: &'a Path,
    pub trees: &'a dyn Fn(&Tree) -> Result<Input<'input>>,
    /// It is in memory, and only this step's worker sees it.
    pub stage: &'a Stage,
    /// On disk, and deleted after the step.
    pub work: &'a Path,
}

/// A step's mounts, ready to be attached.
#[derive(Default)]
pub(super) struct Mounts {
    /// Outermost first.
    ready: Vec<Ready>,
    /// Secrets that were asked for as variables.
    pub variables: BTreeMap<String, String>,
    pub digests: BTreeMap<usize, String>,
    pub agents: Vec<Relay>,
    caches: BTreeMap<String, Cache>,
}

struct Ready {
    target: String,
    mount: Mount,
    is_read_only: bool,
}

impl Mounts {
    pub fn prepare(wanted: &[Wanted], sources: &Sources<'_, '_>) -> Result<Self> {
        let mut mounts = Self { caches: sources.take_caches(wanted)?, ..Self::default() };
        for (index, wanted) in wanted.iter().enumerate() {
            mounts.add(index, wanted, sources)?;
        }
        mounts.ready.sort_by_key(|ready| Path::new(&ready.target).components().count());
        Ok(mounts)
    }

    /// Where one cannot be made, attaching says why, unless an outer mount has mended that.
    pub fn make_mount_points(&self, root: &Root) {
        for Ready { target, mount, .. } in &self.ready {
            let _ = mount.kind().and_then(|kind| root.ensure(target.as_ref(), kind));
        }
    }

    /// Tells where the read-only ones went.
    pub fn attach(&self, root: &Root) -> Result<Vec<PathBuf>> {
        let mut read_only = Vec::new();
        for Ready { target, mount, is_read_only } in &self.ready {
            let place = root.mount(target, mount)?;
            read_only.retain(|earlier: &PathBuf| !earlier.starts_with(&place));
            read_only.extend(is_read_only.then_some(place));
        }
        Ok(read_only)
    }

    fn add(&mut self, index: usize, wanted: &Wanted, sources: &Sources<'_, '_>) -> Result<()> {
        let name = &format!("mount-{index}");
        let (target, mount, is_read_only) = match wanted {
            Wanted::Bind { from, source, target, writable } => {
                let (opened, digest) = sources.open(from, source, *writable, name)?;
                self.digests.extend(digest.map(|digest| (index, digest)));
                (target, bind(opened)?, !writable)
            }
            Wanted::Cache { id, target, read_only, access, .. } => {
                let folder = File::open(&self.caches[&Cache::name(id, *access)].folder);
                (target, bind(folder.context("cannot open a cache")?)?, *read_only)
            }
            Wanted::Tmpfs { target, size } => (target, Mount::tmpfs(IMAGE_ROOT, 0o1777, *size, true)?, false),
            Wanted::Script { target, text } => (target, sources.file(name, text.as_bytes(), SCRIPT)?, true),
            Wanted::Secret { id, target, variable, required, access } => {
                let Some(secret) = sources.settings.secrets.get(id) else {
                    return missing(
                        *required,
                        &format!("the secret {id:?}"),
                        &format!("--secret id={id},src=FILE"),
                    );
                };
                if let Some(variable) = variable {
                    self.variables.insert(variable.clone(), as_variable(id, secret)?);
                }
                let Some(target) = target else { return Ok(()) };
                (target, sources.file(name, secret, *access)?, true)
            }
            Wanted::Ssh { target, required, access, .. } => {
                let Some(agent) = &sources.settings.ssh_agent else {
                    return missing(*required, "an SSH agent", "--ssh default");
                };
                let socket = sources.stage.dir("files")?.join(name);
                self.agents.push(Relay::listen(&socket, agent)?);
                set_access(&socket, *access)?;
                (target, Mount::bind(&socket)?, true)
            }
        };
        let mount = if is_read_only { mount.read_only()? } else { mount };
        self.ready.push(Ready { target: target.clone(), mount, is_read_only });
        Ok(())
    }
}

impl Sources<'_, '_> {
    /// Takes each once, in the order of their names, so that no two steps wait for each other.
    fn take_caches(&self, wanted: &[Wanted]) -> Result<BTreeMap<String, Cache>> {
        let mut asked = BTreeMap::new();
        for wanted in wanted {
            if let Wanted::Cache { id, sharing, seed, access, .. } = wanted {
                asked.entry(Cache::name(id, *access)).or_insert((*sharing, seed, *access));
            }
        }
        let mut taken = BTreeMap::new();
        for (name, (sharing, seed, access)) in asked {
            let cache = Cache::take(&self.caches.join(&name), sharing, |folder| {
                if let Some((tree, source)) = seed {
                    let (from, _) = self.open(tree, source, false, &name)?;
                    let copied = File::open(folder).and_then(|to| copy_tree(from, to, &Some));
                    copied.with_context(|| format!("cannot fill a cache from {source}"))?;
                }
                set_access(folder, access)
            })?;
            taken.insert(name, cache);
        }
        Ok(taken)
    }

    /// Opens a path of a tree, and gives its digest if it is a context's. No write reaches the tree.
    fn open(
        &self,
        tree: &Tree,
        source: &str,
        writable: bool,
        name: &str,
    ) -> Result<(OwnedFd, Option<String>)> {
        let scratch = self.work.join(name);
        let (root, path, digest) = match (self.trees)(tree)? {
            Input::Layers(layers) if writable => {
                (rootfs::overlay(layers, &scratch, self.work, self.stage, name)?, source.into(), None)
            }
            Input::Layers(layers) => {
                (Overlay { layers, upper: None }.mount(self.stage, name)?, source.into(), None)
            }
            Input::Context(context) => {
                let Exported { path, digest } = context.export(source, &scratch)?;
                let inside = path.strip_prefix(&scratch).context("cannot find the copy of a context")?;
                (Root::open(&scratch)?, inside.to_owned(), Some(digest))
            }
        };
        let opened = root.open_at(Path::new("/").join(path), OFlags::PATH);
        let explain = |report: Report| report.or_hint("check the mount's `source` and `from`");
        Ok((opened.with_context(|| format!("cannot mount {source}")).map_err(explain)?, digest))
    }

    fn file(&self, name: &str, content: &[u8], access: Access) -> Result<Mount> {
        let path = self.stage.dir("files")?.join(name);
        fs::write(&path, content).context("cannot write a file to mount")?;
        set_access(&path, access)?;
        Mount::bind(&path)
    }
}

fn bind(source: impl AsFd) -> Result<Mount> {
    Mount::bind_open(source).context("cannot make a mount")
}

fn set_access(path: &Path, Access { uid, gid, mode }: Access) -> Result<()> {
    if uid.max(gid) >= BOX_IDS {
        let message = format!("a mount belongs to {uid}:{gid}, but a box's ids end at {}", BOX_IDS - 1);
        return Err(Report::new(message).or_hint("give it a lower `uid` and `gid`"));
    }
    chown(path, Some(stored_id(uid)), Some(stored_id(gid)))
        .and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)))
        .context("cannot set a mount's owner and mode")
}

fn as_variable(id: &str, secret: &[u8]) -> Result<String> {
    str::from_utf8(secret).ok().filter(|text| !text.contains('\0')).map(Into::into).ok_or_else(|| {
        Report::new(format!("the secret {id:?} is not text, so no variable can hold it"))
            .or_hint("mount it as a file, with `target` in place of `env`")
    })
}

/// What was not given is left out, unless the step requires it.
fn missing(required: bool, what: &str, option: &str) -> Result<()> {
    if !required {
        return Ok(());
    }
    Err(Report::new(format!("the step requires {what}, which the build was not given"))
        .or_hint(format!("add `{option}` to build.options")))
}
