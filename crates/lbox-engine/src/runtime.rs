//! Stands between Podman and crun.
//!
//! The engine has a root filesystem of its own, and shares only some folders with the dev container.
//! A bind of any other path would show the engine's files, where the user expects the box's.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use lbox_base::{Context, Report, Result};
use serde::Deserialize;

use crate::config::Programs;
use crate::{STORE, volumes};

/// Podman knows a runtime's abilities by its file name.
pub const SHIM: &str = "/.lbox/engine/crun";
/// A JSON list of the paths that the engine shares with the dev container.
pub const SHARED: &str = "/.lbox/engine/shared.json";

/// What Podman mounts by itself, and what means the same in every container of the box.
const ENGINES_OWN: &[&str] = &[
    STORE,
    "/.lbox",
    "/dev",
    "/proc",
    "/sys",
    "/run/containers",
    "/run/libpod",
    "/run/netns",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    "/usr/share/zoneinfo",
];

#[derive(Deserialize)]
struct Spec {
    #[serde(default)]
    mounts: Vec<Mount>,
}

#[derive(Deserialize)]
struct Mount {
    #[serde(default)]
    source: PathBuf,
    #[serde(default)]
    options: Vec<String>,
    #[serde(default, rename = "type")]
    kind: String,
}

/// Returns only if crun is not run.
pub(crate) fn main(arguments: &[OsString]) -> Report {
    let checked = Programs::load().context("cannot read the engine's settings").and_then(|programs| {
        let bundle = arguments.iter().skip_while(|word| *word != "--bundle").nth(1);
        bundle.map_or(Ok(()), |bundle| check(bundle.as_ref(), &programs)).map(|()| programs)
    });
    let crun = match checked {
        Ok(programs) => programs.crun,
        Err(report) => return report,
    };
    let mut command = Command::new(&crun);
    // crun starts again from a copy in memory, which cannot find libraries relative to itself.
    if let Some(prefix) = crun.ancestors().nth(2).filter(|prefix| !prefix.starts_with("/usr")) {
        command.env("LD_LIBRARY_PATH", prefix.join("lib"));
    }
    // Builds, and the client of Podman 4, ask for a cgroup whatever the engine's settings say.
    command.arg("--cgroup-manager=disabled");
    Report::new(command.args(arguments).exec().to_string()).during("cannot run crun")
}

fn check(bundle: &Path, programs: &Programs) -> Result<()> {
    let spec: Spec = read(&bundle.join("config.json"))?;
    let shared: Vec<PathBuf> = read(SHARED.as_ref())?;
    let inits = programs.helpers.iter().map(|folder| folder.join("catatonit"));
    let known: Vec<_> = ENGINES_OWN.iter().map(PathBuf::from).chain(shared.clone()).chain(inits).collect();
    let mountinfo = fs::read_to_string("/proc/self/mountinfo").context("cannot read the engine's mounts")?;

    let is_bind =
        |mount: &&Mount| mount.kind == "bind" || mount.options.iter().any(|option| option.ends_with("bind"));
    for Mount { source, .. } in spec.mounts.iter().filter(is_bind) {
        let real = source.canonicalize().unwrap_or_else(|_| source.clone());
        // `-v /:/host` asks for the machine that runs the containers, and the engine is that.
        let is_known = real == Path::new("/") || known.iter().any(|place| real.starts_with(place));
        if !is_known || is_made_up(&real) {
            return Err(refusal(&real, &shared));
        }
        if real.ends_with("_data") && volumes::shows_engines_own(&mountinfo, &real, &shared) {
            return Err(refusal("folder behind a volume".as_ref(), &shared));
        }
    }
    Ok(())
}

/// Podman creates a source that is missing, and the engine's `/dev` is writable.
fn is_made_up(source: &Path) -> bool {
    source.starts_with("/dev")
        && !["/dev/shm", "/dev/mqueue"].iter().any(|real| source.starts_with(real))
        && fs::read_dir(source).is_ok_and(|mut entries| entries.next().is_none())
}

/// Why Podman could not create this source, if that is because it is not shared.
pub(crate) fn refusal_of(source: &Path) -> Option<String> {
    let shared: Vec<PathBuf> = read(SHARED.as_ref()).ok()?;
    let is_shared = shared.iter().any(|place| source.starts_with(place));
    (!is_shared).then(|| crate::in_one_line(&refusal(source, &shared)))
}

fn refusal(source: &Path, shared: &[PathBuf]) -> Report {
    let places: Vec<_> = shared.iter().map(|path| path.display().to_string()).collect();
    Report::new(format!("the box's {} cannot be shared with a container", source.display()))
        .or_hint(format!("copy it to one of {}", places.join(", ")))
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let step = || format!("cannot read {}", path.display());
    serde_json::from_slice(&fs::read(path).with_context(step)?).with_context(step)
}
