//! SSH into a box, with OpenSSH's clients.

mod config;
mod files;
mod forwarding;
mod remote_ssh;
mod sessions;

use std::ops::Deref;

use crate::rig::{BUSYBOX, Project, Run, World, json};

/// A running box, and an SSH config that holds what `lbox ssh-config` printed for it.
struct Host<'a> {
    project: Project<'a>,
    /// `NAME.lbox`.
    name: String,
    /// The config's path.
    config: String,
}

impl<'a> Host<'a> {
    fn new(world: &'a World, folder: &str, devcontainer_json: impl ToString) -> Self {
        let project = world.project(folder, devcontainer_json);
        let name = format!("{}.lbox", project.lbox(["up", "--json"]).ok().json()["name"].as_str().unwrap());
        let config = world.user.home.join(format!("{folder}.ssh-config"));
        world.user.write(&config, project.lbox(["ssh-config"]).ok().stdout);
        Self { project, name, config: config.display().to_string() }
    }

    fn busybox(world: &'a World) -> Self {
        Self::new(world, "app", json!({ "image": BUSYBOX, "remoteUser": "dev" }))
    }

    /// `ssh`, `scp` or `sftp` with that config, in the project's folder.
    fn client(&self, program: &str) -> Run {
        self.project.command(program).args(["-F", &self.config])
    }

    /// `ssh OPTIONS NAME.lbox`. A further argument is the command.
    fn ssh_with(&self, options: &[&str]) -> Run {
        self.client("ssh").args(options).arg(&self.name)
    }

    /// A command line in the box.
    fn ssh(&self, line: &str) -> Run {
        self.ssh_with(&[]).arg(line)
    }
}

impl<'a> Deref for Host<'a> {
    type Target = Project<'a>;

    fn deref(&self) -> &Self::Target {
        &self.project
    }
}

/// Bytes in which a lost, repeated or misplaced piece shows.
fn noise(length: u32) -> Vec<u8> {
    let word = |index: u32| index.wrapping_mul(0x9e37_79b1).to_le_bytes();
    (0..length / 4).map(word).collect::<Vec<_>>().into_flattened()
}
