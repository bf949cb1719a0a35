//! Compose projects.

mod commands;
mod console;
mod grants;
mod life;
mod network;
mod postgres;
mod services;
mod siblings;

use crate::rig::{BUSYBOX, Project, Run, World, json};

/// A project whose dev container is the service `app`, where `dev` works in `/workspace`.
/// The text is `.devcontainer/compose.yml`, in which `BUSYBOX` stands for that image.
pub fn project<'a>(world: &'a World, compose: &str) -> Project<'a> {
    project_with(world, compose, json!({}))
}

/// With more properties in its devcontainer.json.
fn project_with<'a>(world: &'a World, compose: &str, properties: serde_json::Value) -> Project<'a> {
    let mut config = json!({
        "dockerComposeFile": "compose.yml",
        "service": "app",
        "workspaceFolder": "/workspace",
        "remoteUser": "dev",
    });
    config.as_object_mut().unwrap().extend(properties.as_object().unwrap().clone());
    let project = world.project("shop", config);
    write_compose(&project, compose);
    project
}

fn in_service(project: &Project<'_>, service: &str, script: &str) -> Run {
    project.lbox(["exec", "--service", service, "--", "sh", "-c", script])
}

fn write_compose(project: &Project<'_>, compose: &str) {
    project.write(".devcontainer/compose.yml", compose.replace("BUSYBOX", BUSYBOX));
}
