//! A project's folder, and commands run from it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Run, User, World};

/// Dropping it stops its box.
#[derive(Debug)]
pub struct Project<'a> {
    pub path: PathBuf,
    world: &'a World,
    owner: &'a User,
}

impl<'a> Project<'a> {
    pub(super) fn create(world: &'a World, owner: &'a User, name: &str) -> Self {
        let path = owner.home.join(name);
        owner.create_folder(&path);
        Self { path, world, owner }
    }

    /// Replaces `.devcontainer/devcontainer.json`.
    pub fn configure(&self, devcontainer_json: impl ToString) {
        self.write(".devcontainer/devcontainer.json", devcontainer_json.to_string());
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.owner.write(&self.path.join(name), content);
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let path = self.path.join(name);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    pub fn has(&self, name: impl AsRef<Path>) -> bool {
        self.path.join(name).symlink_metadata().is_ok()
    }

    /// A file's uid and gid on the host.
    pub fn owner_of(&self, name: impl AsRef<Path>) -> (u32, u32) {
        let file = self.path.join(name).symlink_metadata().unwrap();
        (file.uid(), file.gid())
    }

    /// A program on the host, as the project's owner, in its folder.
    pub fn command(&self, program: impl AsRef<Path>) -> Run {
        self.world.command(program).by(self.owner, &self.world.root).dir(&self.path)
    }

    pub fn lbox<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Run {
        self.command(self.world.binary()).args(arguments)
    }

    /// A shell script in the box, as the remote user.
    pub fn sh(&self, script: &str) -> Run {
        self.lbox(["exec", "--", "sh", "-c", script])
    }

    /// A shell script in the box, as the box's root.
    pub fn root_sh(&self, script: &str) -> Run {
        self.lbox(["exec", "-u", "root", "--", "sh", "-c", script])
    }
}

impl Drop for Project<'_> {
    fn drop(&mut self) {
        if !self.path.is_dir() {
            return;
        }
        if std::thread::panicking()
            && let Some(logs) = self.lbox(["logs"]).spawn().finish()
        {
            eprintln!("{logs}");
        }
        // There may be no box. Whatever survives this, the world kills.
        self.lbox(["stop"]).spawn().finish();
    }
}
