//! What a service mounts: volumes, tmpfs, secrets and configs.

use std::path::{Path, PathBuf};

use lbox_base::Result;

use super::Reading;
use super::fields::Fields;
use super::values::{absolute, boolean, expected, filled, integer, is_map, mode, path, size, text};
use crate::model::{FileUse, Mount, MountSource, VolumesFrom};
use crate::{Node, Value};

/// The first letters of a volume's source that is a path.
const PATH_STARTS: [char; 3] = ['/', '.', '~'];

impl Reading<'_> {
    /// `None` for a kind that lbox does not have.
    pub(super) fn mount(&mut self, node: &Node) -> Result<Option<Mount>> {
        if is_map(node) { self.long_mount(node) } else { self.short_mount(node).map(Some) }
    }

    fn short_mount(&mut self, node: &Node) -> Result<Mount> {
        let invalid = || expected(node, "`TARGET`, `SOURCE:TARGET` or `SOURCE:TARGET:OPTIONS`");
        let (source, target, options) = match text(node)?.split(':').collect::<Vec<_>>()[..] {
            ref parts if parts.contains(&"") => return Err(invalid()),
            [target] => (None, target, ""),
            [source, target] => (Some(source), target, ""),
            [source, target, options] => (Some(source), target, options),
            _ => return Err(invalid()),
        };
        let (mut read_only, mut no_copy) = (false, false);
        for option in options.split(',') {
            match option {
                "ro" | "rw" => read_only = option == "ro",
                "nocopy" => no_copy = true,
                "" | "z" | "Z" | "cached" | "delegated" | "consistent" | "private" | "rprivate" => {}
                "shared" | "rshared" | "slave" | "rslave" => self.does_not_honour("volumes.bind.propagation"),
                _ => self.warn(&node.place, || "one of these options is unknown, and has no effect"),
            }
        }
        let source = match source {
            Some(path) if path.starts_with(PATH_STARTS) => {
                MountSource::Bind { path: absolute(node, path)?, create: true }
            }
            name => {
                let name = name.map(|name| self.declared("volumes", node, name)).transpose()?;
                MountSource::Volume { name, no_copy, subpath: None }
            }
        };
        Ok(Mount { source, target: clean(target), read_only })
    }

    fn long_mount(&mut self, node: &Node) -> Result<Option<Mount>> {
        let mut fields = Fields::new(node)?;
        let kind = fields.need("type", Ok)?;
        // Without its own section, each kind reads an empty one.
        let nothing = node.with(Value::Null);
        let source = match text(kind)? {
            "bind" => {
                let section = fields.node("bind");
                let mut options = Fields::new(section.unwrap_or(&nothing))?;
                let create = options.maybe("create_host_path", boolean)?.unwrap_or(section.is_some());
                options.pass_over(&["selinux"]);
                options.finish(self, "volumes.bind.", "propagation recursive");
                MountSource::Bind { path: fields.need("source", path)?, create }
            }
            "volume" => {
                let mut options = Fields::new(fields.node("volume").unwrap_or(&nothing))?;
                let no_copy = options.or_default("nocopy", boolean)?;
                let subpath = options.or_default("subpath", filled)?;
                options.finish(self, "volumes.volume.", "labels");
                let source = fields.node("source").filter(|source| source.scalar() != Some(""));
                let name = source.map(|source| self.reference("volumes", source)).transpose()?;
                MountSource::Volume { name, no_copy, subpath }
            }
            "tmpfs" => {
                let mut options = Fields::new(fields.node("tmpfs").unwrap_or(&nothing))?;
                let size = options.maybe("size", size)?.map(|size| format!("size={size}"));
                let mode = options.maybe("mode", mode)?.map(|mode| format!("mode={mode:o}"));
                options.finish(self, "volumes.tmpfs.", "");
                MountSource::Tmpfs { options: size.into_iter().chain(mode).collect() }
            }
            kind @ ("image" | "npipe" | "cluster") => {
                self.does_not_honour(format!("volumes.type: {kind}"));
                return Ok(None);
            }
            _ => return Err(expected(kind, "`bind`, `volume` or `tmpfs`")),
        };
        let target = clean(fields.need("target", text)?);
        let read_only = fields.or_default("read_only", boolean)?;
        fields.pass_over(&["consistency"]);
        fields.finish(self, "volumes.", "bind image source tmpfs volume");
        Ok(Some(Mount { source, target, read_only }))
    }

    /// `None` for a container that is no service.
    pub(super) fn volumes_from(&mut self, node: &Node) -> Result<Option<VolumesFrom>> {
        let (name, read_only) = match text(node)?.split(':').collect::<Vec<_>>()[..] {
            ["container", _, ..] => {
                self.does_not_honour("volumes_from: container");
                return Ok(None);
            }
            [name] | [name, "rw"] => (name, false),
            [name, "ro"] => (name, true),
            _ => return Err(expected(node, "`SERVICE`, `SERVICE:ro` or `SERVICE:rw`")),
        };
        Ok(Some(VolumesFrom { service: self.declared("services", node, name)?, read_only }))
    }

    /// An entry of `secrets` or `configs`. `folder` goes before a target that is not absolute.
    pub(super) fn file_use(&mut self, section: &str, folder: &str, node: &Node) -> Result<FileUse> {
        let place = |name: &str| if name.starts_with('/') { name.into() } else { format!("{folder}{name}") };
        if !is_map(node) {
            let source = self.reference(section, node)?;
            return Ok(FileUse { target: place(&source), source, uid: None, gid: None, mode: None });
        }
        let mut fields = Fields::new(node)?;
        let source = fields.need("source", |source| self.reference(section, source))?;
        let file = FileUse {
            target: place(fields.or_default("target", filled)?.as_ref().unwrap_or(&source)),
            uid: fields.maybe("uid", integer)?,
            gid: fields.maybe("gid", integer)?,
            mode: fields.maybe("mode", mode)?,
            source,
        };
        fields.finish(self, "", "");
        Ok(file)
    }
}

/// An entry of `tmpfs`: `TARGET[:OPTIONS]`.
pub(super) fn tmpfs(node: &Node) -> Result<Mount> {
    let text = text(node)?;
    let (target, options) = text.split_once(':').unwrap_or((text, ""));
    let options: Vec<_> = options.split(',').filter(|option| !option.is_empty()).map(String::from).collect();
    let read_only = options.iter().any(|option| option == "ro");
    Ok(Mount { source: MountSource::Tmpfs { options }, target: clean(target), read_only })
}

/// Without doubled or trailing slashes.
fn clean(target: &str) -> String {
    Path::new(target).components().collect::<PathBuf>().display().to_string()
}
