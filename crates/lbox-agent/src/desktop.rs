//! A place where dialogs can open, as the variables that lead there.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

const VARIABLES: [&str; 11] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_CURRENT_DESKTOP",
    "DBUS_SESSION_BUS_ADDRESS",
    "HOME",
    "LANG",
    "LBOX_PINENTRY",
    "SSH_ASKPASS",
    "SSH_ASKPASS_REQUIRE",
];

/// The user's `PATH` often holds a folder of a project, where a box could plant a dialog that says yes.
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Desktop(BTreeMap<String, String>);

impl Desktop {
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let desktop =
            Self(VARIABLES.iter().filter_map(|&name| Some((name.into(), variable(name)?))).collect());
        let has_display = desktop.get("DISPLAY").or(desktop.get("WAYLAND_DISPLAY")).is_some();
        (has_display || desktop.forces_askpass()).then_some(desktop)
    }

    /// For a program that may work without a display.
    pub fn none() -> Self {
        Self(BTreeMap::new())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn shares_display(&self, other: &Self) -> bool {
        ["DISPLAY", "WAYLAND_DISPLAY"].iter().all(|name| self.get(name) == other.get(name))
    }

    pub fn forces_askpass(&self) -> bool {
        self.get("SSH_ASKPASS_REQUIRE").is_some_and(|value| value.eq_ignore_ascii_case("force"))
    }

    pub fn compositor(&self) -> Option<PathBuf> {
        Some(Path::new(self.get("XDG_RUNTIME_DIR").unwrap_or("/")).join(self.get("WAYLAND_DISPLAY")?))
    }

    pub fn is_alive(&self) -> bool {
        self.forces_askpass()
            || self.compositor().is_some_and(|socket| socket.exists())
            || self.get("DISPLAY").is_some_and(x_server_listens)
    }

    /// A command that has this desktop's variables and none of the broker's.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0).env("PATH", SYSTEM_PATH).current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        lbox_sys::start_detached(&mut command);
        command
    }
}

/// Takes an absolute path, or the name of a program that the system has.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    SYSTEM_PATH.split(':').map(|folder| Path::new(folder).join(name)).find(|path| path.is_file())
}

/// Whether whoever can write in `folder` decides what `path` leads to, by any link on the way.
pub(crate) fn passes_through(path: &Path, folder: &Path) -> bool {
    let real_folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    // From the root down, so that no link inside the folder is ever followed.
    let steps: Vec<_> = path.ancestors().collect();
    steps.into_iter().rev().any(|step| {
        step.canonicalize().is_ok_and(|real| real.starts_with(&real_folder))
            || step
                .read_link()
                .is_ok_and(|target| passes_through(&step.with_file_name("").join(target), folder))
    })
}

/// Looks without connecting, since an X server may reset when a client leaves.
fn x_server_listens(display: &str) -> bool {
    let Some((host, screen)) = display.rsplit_once(':') else { return false };
    let Some(Ok(number)) = screen.split('.').next().map(str::parse::<u16>) else { return false };
    let table = |name| fs::read_to_string(Path::new("/proc/net").join(name)).unwrap_or_default();
    // A box that has taken the display's port would draw the dialog, and answer it. Gateways mark theirs.
    if table("unix").contains(&format!("@lbox/forward/{}\n", 6000 + u32::from(number))) {
        return false;
    }
    match host {
        "" | "unix" => {
            let socket = format!("/tmp/.X11-unix/X{number}");
            Path::new(&socket).exists() || table("unix").contains(&format!("@{socket}\n"))
        }
        // Forwarded by an SSH login, which may have ended.
        "localhost" => {
            let port = format!(":{:04X}", 6000 + u32::from(number));
            let is_listener = |line: &str| {
                let fields: Vec<_> = line.split_whitespace().collect();
                matches!(fields[..], [_, local, _, "0A", ..] if local.ends_with(&port))
            };
            ["tcp", "tcp6"].into_iter().any(|name| table(name).lines().any(is_listener))
        }
        _ => true,
    }
}
