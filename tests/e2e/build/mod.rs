//! Dockerfiles.
//!
//! ```ignore
//! let project = on_busybox(&world, "app", "COPY note /note");
//! project.write("note", "hello");
//! build(&project).ok();
//! assert_eq!(in_result(&project, "cat /note"), "hello");
//! ```

mod cache;
mod copy;
mod differential;
mod prebuild;
mod project;
mod remote;
mod run;
mod schedule;
mod site;

use crate::rig::{BUSYBOX, Project, Run, World, json};

/// A project whose own folder is the context, and holds the `Dockerfile`.
pub fn with_dockerfile<'a>(world: &'a World, name: &str, dockerfile: &str) -> Project<'a> {
    let project = world.project(name, "");
    configure_build(&project, json!({}));
    project.write("Dockerfile", dockerfile);
    project
}

/// Like [`with_dockerfile`], with a first line of `FROM` [`BUSYBOX`].
pub fn on_busybox<'a>(world: &'a World, name: &str, instructions: &str) -> Project<'a> {
    with_dockerfile(world, name, &format!("FROM {BUSYBOX}\n{instructions}\n"))
}

/// Writes the configuration anew, with these keys of `build`, such as `args` and `target`.
pub fn configure_build(project: &Project, mut keys: serde_json::Value) {
    keys["dockerfile"] = "../Dockerfile".into();
    keys["context"] = "..".into();
    project.configure(json!({ "build": keys }));
}

pub fn build(project: &Project) -> Run {
    project.lbox(["build"])
}

/// What a script prints as root in a new box of the project as it is now, which is built if need be.
#[track_caller]
pub fn in_result(project: &Project, script: &str) -> String {
    project.lbox(["up", "--trust"]).ok();
    let printed = project.root_sh(script).ok().stdout;
    project.lbox(["rm", "--force"]).ok();
    printed
}
