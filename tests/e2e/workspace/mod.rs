//! The git guard, masks, review mode and `lbox run`.

mod anchors;
mod apply;
mod commits;
mod guard;
mod guard_faults;
mod masks;
mod names;
mod review;
mod run;
mod watch;

use crate::rig::{DEBIAN, Project, World, json};

/// A project whose image has git, with `README.md` and its configuration committed on `main`. No box runs yet.
pub fn repository<'a>(world: &'a World, name: &str) -> Project<'a> {
    let identity = "[user]\nname = Tester\nemail = tester@example.org\n[init]\ndefaultBranch = main\n";
    world.user.write(&world.user.home.join(".gitconfig"), identity);
    let project = world.project(name, json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    project.write("README.md", "first\n");
    on_host(&project, "git init -q && git add . && git commit -qm First");
    project
}

/// What a shell script prints on the host, as the user, in the project's folder. It must succeed.
#[track_caller]
pub fn on_host(project: &Project, script: &str) -> String {
    project.command("sh").args(["-ec", script]).ok().stdout
}
