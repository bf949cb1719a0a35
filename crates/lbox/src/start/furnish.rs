//! What a box gets beyond its Plan: the user's git and SSH configuration, container clients, and a way
//! to the browser.

use std::path::Path;

use lbox_base::Report;
use lbox_engine::client::Client;
use lbox_git::{Options, Setup};
use lbox_keys::KnownHosts;
use lbox_plan::{MountSource, Plan, Service};
use lbox_runtime::init::BINARY;
use lbox_supervisor::Furnishing;

use crate::browser::open_url;
use crate::context::Context;
use crate::output;

/// What any git reads, under sudo too.
const GIT_DEFAULT_CONFIG: &str = "/etc/gitconfig";
/// A variable leads here, for a git that was built to look elsewhere.
const GIT_SYSTEM_CONFIG: &str = "/etc/gitconfig.lbox";
/// OpenSSH reads this beside `ssh_known_hosts`, which stays the image's.
const SYSTEM_KNOWN_HOSTS: &str = "/etc/ssh/ssh_known_hosts2";
const KNOWN_HOSTS: &str = "/.lbox/known_hosts";

/// Adds the variables that lead programs to [`furnishings`]. The project's own values win.
pub fn add_variables(plan: &mut Plan) {
    let system = ("GIT_CONFIG_SYSTEM", GIT_SYSTEM_CONFIG.into());
    let signer = plan.services.contains(&Service::Agent).then(Setup::variables);
    // Podman has no BuildKit, and its own client would look for a local engine and ask for rootless builds.
    let engine = [
        ("DOCKER_BUILDKIT", "0".into()),
        ("BUILDAH_ISOLATION", "oci".into()),
        ("CONTAINER_HOST", format!("unix://{}", Service::Engine.socket())),
    ];
    let engine = plan.services.contains(&Service::Engine).then_some(engine);
    let browser = ("BROWSER", in_own_bin(open_url::BROWSER));
    for (name, value) in
        signer.into_iter().flatten().chain(engine.into_iter().flatten()).chain([system, browser])
    {
        plan.container_env.entry(name.into()).or_insert(value);
    }
}

pub fn furnishings(context: &Context, project: &Path, plan: &Plan) -> Vec<Furnishing> {
    warn_of_readable_keys(context, project, plan);
    let mut all = for_git(context, project, plan);
    all.extend([open_url::XDG_OPEN, "lbox"].into_iter().flat_map(unless_installed));
    all.push(Furnishing::Program { path: in_own_bin(open_url::BROWSER) });
    if plan.services.contains(&Service::Engine) {
        all.extend(for_engine());
    }
    all
}

fn for_engine() -> Vec<Furnishing> {
    let link = |path: String, target: String| Furnishing::Link { path, target };
    let mut all = vec![
        link(lbox_engine::SOCKET.into(), Service::Engine.socket()),
        link("/usr/libexec/docker/cli-plugins/docker-compose".into(), BINARY.into()),
    ];
    all.extend(Client::ALL.map(Client::name).into_iter().flat_map(unless_installed));
    all
}

/// lbox under a program's name. The link is where a package would put the real one, so the image's own wins.
fn unless_installed(name: &str) -> [Furnishing; 2] {
    [
        Furnishing::Link { path: format!("/usr/bin/{name}"), target: BINARY.into() },
        // The host image has no room under /usr, and this folder on its PATH.
        Furnishing::Program { path: in_own_bin(name) },
    ]
}

fn in_own_bin(name: &str) -> String {
    format!("/.lbox/bin/{name}")
}

fn warn_of_readable_keys(context: &Context, project: &Path, plan: &Plan) {
    // The workspace may be a whole repository, of which the project is one folder.
    let above = plan.mounts.iter().filter_map(|mount| match &mount.source {
        MountSource::Bind(folder) if project.starts_with(folder) => Some(folder.as_path()),
        _ => None,
    });
    // `lbox keys` and the broker report a keyring that cannot be read.
    for file in context.keyring().private_files_in(above.min().unwrap_or(project)).unwrap_or_default() {
        let message =
            format!("the box can read your private key {}, which is in its workspace", file.display());
        output::advice(
            &Report::new(message).or_hint("move it to ~/.ssh; the box can still ask to use it there"),
        );
    }
}

fn for_git(context: &Context, project: &Path, plan: &Plan) -> Vec<Furnishing> {
    let has_agent = plan.services.contains(&Service::Agent);
    let git = Setup::gather(&context.user.home, project, Options { agent: has_agent });
    git.notices.iter().for_each(output::advice);
    if let Some(Err(report)) =
        git.signing_key_file.as_ref().filter(|_| has_agent).map(|key| context.keyring().register_file(key))
    {
        output::advice(&report.during("cannot offer git's signing key to the box"));
    }

    let in_git_dir = |name: &str| format!("{}/{name}", lbox_git::DIR);
    let mut all: Vec<_> = git
        .files()
        .into_iter()
        .map(|file| Furnishing::File { path: in_git_dir(&file.name), content: file.content })
        .collect();
    all.extend(lbox_git::LINKS.map(|name| Furnishing::Program { path: in_git_dir(name) }));
    let include = |path: &str, files: &[&str]| Furnishing::Include {
        path: path.into(),
        text: files.iter().fold("[include]\n".into(), |text, file| format!("{text}\tpath = {file}\n")),
    };
    all.extend([
        include(GIT_DEFAULT_CONFIG, &[lbox_git::PORTABLE_CONFIG]),
        include(
            GIT_SYSTEM_CONFIG,
            &[GIT_DEFAULT_CONFIG, "/usr/local/etc/gitconfig", lbox_git::PORTABLE_CONFIG],
        ),
        Furnishing::File {
            path: KNOWN_HOSTS.into(),
            content: KnownHosts::load(&context.user.home, Some(project)).text_for_box().into(),
        },
        Furnishing::Link { path: SYSTEM_KNOWN_HOSTS.into(), target: KNOWN_HOSTS.into() },
    ]);
    all
}
