//! From the devices that are asked for to mounts of their nodes.

use std::path::{Path, PathBuf};

use devcontainer_schema::Gpu;

use super::ledger::Ledger;
use super::wishes::Wishes;
use crate::devices::{self, Access, Wanted};
use crate::error::Error;
use crate::host_path::Resolved;
use crate::{Grant, Mount, MountSource, Source};

/// What one container gets.
#[derive(Default)]
pub(super) struct Devices {
    pub mounts: Vec<Mount>,
    /// Whether it keeps the user's groups, to open one of them.
    pub host_groups: bool,
}

impl Devices {
    /// All of the dev container's but its `runArgs`. The user's come last, and so win.
    pub fn add_wishes(&mut self, wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<(), Error> {
        match wishes.merged.host_requirements.gpu {
            Some(Gpu::Optional) if devices::gpus().is_empty() => {}
            Some(_) if wishes.config.metadata.host_requirements.gpu.is_some() => {
                self.add_gpus(Source::File, ledger)
            }
            Some(_) => self.add_gpus(Source::Image, ledger),
            None => {}
        }
        for team in &wishes.merged.lbox {
            self.add_all(&team.value.devices, team.source, ledger)?;
        }
        self.add_all(&ledger.host.settings.devices, Source::Settings, ledger)
    }

    pub fn add_all(&mut self, texts: &[String], source: Source, ledger: &Ledger<'_>) -> Result<(), Error> {
        for text in texts {
            match Wanted::parse(text)? {
                Wanted::Gpu => self.add_gpus(source, ledger),
                Wanted::Path { source: path, target, read_only } => {
                    self.add(&path, &target, read_only, source, ledger)
                }
            }
        }
        Ok(())
    }

    /// `path` is a device or a folder of them.
    pub fn add(&mut self, path: &Path, target: &str, read_only: bool, source: Source, ledger: &Ledger<'_>) {
        let Some(real) = passable(path, ledger) else { return };
        if devices::is_plain(&real) {
            return self.mount(real, target);
        }
        if !is_given(Grant::Device { path: path.into() }, path.to_str(), source, ledger) {
            return;
        }
        if read_only {
            ledger
                .notice(format!("the box can write to {} too: a device cannot be read-only", path.display()));
        }
        let nodes = if real.is_dir() { devices::in_folder(&real) } else { Vec::new() };
        if real.starts_with(devices::USB) && real.is_dir() {
            self.mount(real, target);
        } else if real.exists() && !real.is_dir() {
            self.pass(real, target, source, ledger);
        } else if nodes.is_empty() {
            ledger.notice(format!(
                "{} is left out: this computer has no such device now; once it has, `lbox stop` and start again",
                path.display()
            ));
        } else {
            for node in nodes {
                let name = node.file_name().unwrap_or_default().to_string_lossy();
                if let Some(real) = passable(&node, ledger) {
                    self.pass(real, &format!("{target}/{name}"), source, ledger);
                }
            }
        }
    }

    fn add_gpus(&mut self, source: Source, ledger: &Ledger<'_>) {
        let nodes = devices::gpus();
        if nodes.is_empty() {
            return ledger.notice(format!("{source} asks for a GPU, and this computer has none"));
        }
        if !is_given(Grant::Gpu, Some(devices::GPU), source, ledger) {
            return;
        }
        for node in nodes {
            if node.ends_with("nvidiactl") {
                ledger.notice("NVIDIA's libraries are not added to the box: it needs those of your driver");
            }
            if let Some(real) = passable(&node, ledger) {
                self.pass(real, &node.to_string_lossy(), source, ledger);
            }
        }
    }

    /// One that the user cannot open is passed all the same: an ACL may come with the next login.
    fn pass(&mut self, node: PathBuf, target: &str, source: Source, ledger: &Ledger<'_>) {
        let shown = node.display();
        let remedy = format!("`sudo setfacl -m u:{}:rw {shown}`", ledger.host.user);
        match devices::access(&node) {
            Access::Own => {}
            Access::ByGroup if ledger.granted(Grant::HostGroups, source) => {
                self.host_groups = true;
                ledger.notice(format!(
                    "to open {shown}, programs in the box have your groups in place of the image's; {remedy} avoids that"
                ));
            }
            Access::ByGroup => {
                ledger.notice(format!("without your groups, the box cannot open {shown}; {remedy} lets it"))
            }
            Access::Denied if rustix::process::geteuid().is_root() => ledger.notice(format!(
                "the box cannot open {shown}, as it is never root on the host; run lbox as a user"
            )),
            Access::Denied => {
                ledger.notice(format!("you may not open {shown}, so neither may the box; {remedy} lets both"))
            }
        }
        self.mount(node, target);
    }

    /// Read-only keeps the node's owner and mode from changing. The device can still be written to.
    fn mount(&mut self, node: PathBuf, target: &str) {
        self.mounts.retain(|earlier| earlier.target != target);
        self.mounts.push(Mount { source: MountSource::Bind(node), target: target.into(), read_only: true });
    }
}

/// What the user's settings give anyway is not asked for.
fn is_given(grant: Grant, name: Option<&str>, source: Source, ledger: &Ledger<'_>) -> bool {
    ledger.host.settings.devices.iter().any(|own| Some(own.as_str()) == name) || ledger.granted(grant, source)
}

/// Where a path leads, if a box may have that. Otherwise it says why not.
fn passable(path: &Path, ledger: &Ledger<'_>) -> Option<PathBuf> {
    let refusal = match Resolved::new(path) {
        Ok(real) if real.links.iter().all(|link| devices::is_in_dev(link)) => {
            match devices::refusal(&real.path) {
                None => return Some(real.path),
                Some(why) => why,
            }
        }
        _ => "it is no device",
    };
    ledger.notice(format!("{} is never given to a box: {refusal}", path.display()));
    None
}
