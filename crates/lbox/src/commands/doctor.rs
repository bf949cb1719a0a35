//! `lbox doctor`. Where it can, a check does the real thing rather than read a setting.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::Args;
use lbox_base::{Context as _, Dirs, Report, Result};
use lbox_limits::Claim;
use lbox_plan::Resources;
use lbox_runtime::fs::Stage;
use lbox_runtime::host::remedy;
use lbox_runtime::ids::{Namespaces, Outer, RemoteIds};
use lbox_tools::{EDITOR_IMAGE, PODMAN_IMAGE};
use nix::sched::{CloneFlags, unshare};
use serde::Serialize;

use crate::context::Context;
use crate::editor::desktop::App;
use crate::output;

const OLDEST_KERNEL: [u32; 2] = [5, 15];

/// Check that this computer has what lbox needs, and say how to mend what it lacks
#[derive(Debug, Args)]
pub struct Doctor {
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
    /// Print the AppArmor profile that this binary needs on Ubuntu 24.04 and later
    #[arg(long, conflicts_with = "json")]
    pub apparmor_profile: bool,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    /// `ok`, `failed`, `warning`, or `untried` where an earlier failure stands in the way.
    status: &'static str,
    detail: String,
    fix: Option<String>,
}

impl Check {
    fn new(name: &'static str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(detail) => Self { name, status: "ok", detail, fix: None },
            Err(report) => Self { name, status: "failed", detail: report.message, fix: report.hint },
        }
    }

    fn after(name: &'static str, is_possible: bool, check: impl FnOnce() -> Result<String>) -> Self {
        if is_possible {
            Self::new(name, check())
        } else {
            Self { name, status: "untried", detail: "mend the above first".into(), fix: None }
        }
    }

    fn optional(self) -> Self {
        Self { status: if self.is_ok() { "ok" } else { "warning" }, ..self }
    }

    fn is_ok(&self) -> bool {
        self.status == "ok"
    }
}

impl Doctor {
    /// Installers run this as root, so it reads and writes nothing of the user's.
    pub fn print_apparmor_profile() -> Result<()> {
        let binary = env::current_exe().context("cannot find lbox's own path")?;
        output::line(remedy::apparmor_profile(&binary).trim_end())
    }

    pub fn run(&self, context: &Context) -> Result<u8> {
        let checks = check_all(context);
        let is_ready = checks.iter().all(|check| check.status != "failed");
        if self.json {
            output::json(&serde_json::json!({ "ok": is_ready, "checks": checks }))?;
        } else {
            for Check { name, status, detail, fix } in &checks {
                output::line(format!("{status:8} {name:18} {detail}"))?;
                fix.iter()
                    .flat_map(|fix| fix.lines())
                    .try_for_each(|line| output::line(format!("{:27} {line}", "")))?;
            }
        }
        Ok(u8::from(!is_ready))
    }
}

fn check_all(context: &Context) -> Vec<Check> {
    let data = &context.dirs.data;
    let mut checks = vec![
        Check::new("kernel", kernel()),
        Check::new("newuidmap", id_helpers(context)),
        Check::new(
            "subordinate ids",
            Outer::for_current_user(data).map(|_| format!("enough for {}", context.user.name)),
        ),
    ];
    let can_try = checks[1..].iter().all(Check::is_ok);
    let namespaces = Check::after("user namespaces", can_try, || Outer::run(data, || Ok("allowed".into())));
    let can_try = namespaces.is_ok();
    checks.extend([
        namespaces,
        Check::after("overlay", can_try, || Outer::run(data, || overlay(&context.dirs))),
        Check::after("network", can_try, || Outer::run(data, network)),
    ]);
    let can_try = checks.iter().all(Check::is_ok);
    checks.extend([
        Check::after("a trial box", can_try, || trial_box(context)),
        Check::after("compose networks", can_try, || Outer::run(data, compose_networks)).optional(),
        Check::after("landlock", can_try, || Outer::run(data, landlock)).optional(),
        Check::new("settings", context.settings(None).map(|_| "valid".into())),
        Check::after("git guard", can_try, || git_guard(context)).optional(),
        Check::after("limits", can_try, || limits(data)).optional(),
        Check::new("editor", editor(context)).optional(),
        Check::new("desktop editors", desktop_editors(context)).optional(),
        Check::new("podman", podman(context)).optional(),
        Check::new("browser", browser(context)).optional(),
    ]);
    checks
}

fn kernel() -> Result<String> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    if version[..] < OLDEST_KERNEL[..] {
        let [major, minor] = OLDEST_KERNEL;
        return Err(Report::new(format!("{release} is too old"))
            .or_hint(format!("upgrade to Linux {major}.{minor} or later")));
    }
    Ok(release)
}

fn id_helpers(context: &Context) -> Result<String> {
    match ["newuidmap", "newgidmap"].into_iter().find(|program| !is_installed(program)) {
        _ if context.user.uid == 0 => Ok("not needed for root".into()),
        Some(program) => {
            Err(Report::new(format!("{program} is not installed")).or_hint(remedy::UIDMAP.install()))
        }
        None => Ok("installed".into()),
    }
}

fn overlay(dirs: &Dirs) -> Result<String> {
    Dirs::create_private(&dirs.data)
        .map_err(|report| report.or_hint("set XDG_DATA_HOME to a folder of yours"))?;
    let scratch = dirs.data.join(format!("doctor-{}", std::process::id()));
    let maps_ids = lbox_supervisor::can_map_ids(&scratch, &Stage::create()?);
    delete(&scratch)?;
    let ids = if maps_ids? {
        "with id-mapped mounts"
    } else {
        "with a copy of the remote user's files for each image"
    };
    Ok(format!("works in {}, {ids}", dirs.data.display()))
}

fn network() -> Result<String> {
    unshare(CloneFlags::CLONE_NEWNET).context("cannot make a network namespace")?;
    let namespaces = Namespaces::create(&RemoteIds { uid: 0, gid: 0 }.box_maps(), None)?;
    lbox_net::link::connect(namespaces.network.as_fd())?;
    Ok("veth and nftables work".into())
}

fn compose_networks() -> Result<String> {
    unshare(CloneFlags::CLONE_NEWNET).context("cannot make a network namespace")?;
    lbox_net::link::Switch::new()?.add_bridge("trial")?;
    Ok("bridges work".into())
}

fn landlock() -> Result<String> {
    if lbox_supervisor::confinement::confine_gateway()? {
        return Ok("confines the gateway".into());
    }
    Err(Report::new("the kernel has none, so only its own user id confines the gateway")
        .or_hint("add `landlock` to the kernel's `lsm=` boot parameter"))
}

fn limits(data: &Path) -> Result<String> {
    let begin = || Claim::begin("lbox doctor", &Resources::default());
    let outcome = Outer::run_after(data, begin, |claim| {
        let cgroup =
            claim.finish().map_err(|report| report.during("only a whole box's processes can be limited"))?;
        cgroup.require("cpu").map_err(|report| report.during("only memory and processes can be limited"))?;
        let place = cgroup.leftover().and_then(Path::parent).map(|folder| folder.display().to_string());
        Ok(format!("memory, CPU and processes, in {}", place.as_deref().unwrap_or("a scope from systemd")))
    });
    lbox_limits::sweep();
    outcome
}

fn git_guard(context: &Context) -> Result<String> {
    if context.settings(None).unwrap_or_default().git_guard == Some(false) {
        return Err(Report::new("off, so a box can change git's config and hooks")
            .or_hint("remove `git_guard = false` from your settings"));
    }
    let device = || lbox_workspace::guard::open_device().map(|_| "/dev/fuse can be opened".to_owned());
    let step = "git's config and hooks are only made read-only: cannot open /dev/fuse";
    Outer::run(&context.dirs.data, || device().context(step))
        .map_err(|report| report.or_hint("sudo modprobe fuse && sudo chmod 666 /dev/fuse"))
}

/// Starts a box on the host image, in a data folder of its own, and removes it.
fn trial_box(context: &Context) -> Result<String> {
    let scratch = scratch(&context.dirs);
    let outcome = crate::start::trial(context, &scratch);
    Outer::run(&context.dirs.data, || delete(&scratch))?;
    outcome.map(|()| "starts and stops".into())
}

fn scratch(dirs: &Dirs) -> PathBuf {
    dirs.data.join(format!("doctor-{}", std::process::id()))
}

fn delete(scratch: &Path) -> Result<()> {
    fs::remove_dir_all(scratch).with_context(|| format!("cannot delete {}", scratch.display()))
}

fn editor(context: &Context) -> Result<String> {
    let settings = context.settings(None).unwrap_or_default().editor;
    Ok(match crate::editor::server::on_host(context, &settings)? {
        Some(editor) => format!("{} in {}", editor.flavor().name(), editor.app_dir().display()),
        None => format!("comes from the image {}", settings.image.as_deref().unwrap_or(EDITOR_IMAGE)),
    })
}

/// Only an editor that the settings name is missed.
fn desktop_editors(context: &Context) -> Result<String> {
    let settings = context.settings(None).unwrap_or_default().editor;
    let mut found = Vec::new();
    for app in App::ALL {
        let is_named =
            settings.default.as_deref() == Some(app.name()) || settings.programs.contains_key(app.name());
        match app.find(&settings, &context.reach()) {
            Ok(program) => found.push(program.display().to_string()),
            Err(report) if is_named => return Err(report),
            Err(_) => {}
        }
    }
    Ok(if found.is_empty() { "none; `open` uses the browser".into() } else { found.join(", ") })
}

fn podman(context: &Context) -> Result<String> {
    let settings = context.settings(None).unwrap_or_default().engine;
    match crate::engine::on_host(context, &settings)? {
        Some(podman) if podman.lacks.is_empty() => Ok(podman.program.display().to_string()),
        Some(podman) => {
            let lacks = podman.lacks.join(" and ");
            Err(Report::new(format!("{} has no {lacks}", podman.program.display()))
                .or_hint(format!("install {lacks}")))
        }
        None => Ok(format!("comes from the image {}", settings.image.as_deref().unwrap_or(PODMAN_IMAGE))),
    }
}

fn browser(context: &Context) -> Result<String> {
    let words = crate::browser::command(&context.settings(None).unwrap_or_default().editor);
    if is_installed(&words[0]) {
        return Ok(words.join(" "));
    }
    Err(Report::new(format!("{} is not installed, so `open` can only print the URL", words[0]))
        .or_hint(remedy::XDG_UTILS.install()))
}

fn is_installed(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}
