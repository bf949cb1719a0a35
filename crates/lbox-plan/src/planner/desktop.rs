//! The user's display and sound servers. A box gets a socket of lbox's for each, never the host's own.

use std::path::Path;

use super::ledger::Ledger;
use super::wishes::Wishes;
use crate::{Desktop, Grant, Host, MountSource, Plan, Service, Source};

const DISPLAY_VARIABLE: &str = "WAYLAND_DISPLAY";
/// The remote user's own, and in memory.
const RUNTIME_DIR: &str = "/.lbox/run";

/// What the user's settings give anyway is not asked for.
pub(super) fn is_given(server: Desktop, source: Source, ledger: &Ledger<'_>) -> bool {
    ledger.host.settings.desktop.contains(&server) || ledger.granted(Grant::Desktop { server }, source)
}

/// The server whose socket a mount's source names, whether or not it runs now.
pub(super) fn server_at(path: &Path, host: &Host) -> Option<Desktop> {
    let name = path.file_name()?.to_str()?;
    let is_numbered =
        |start| name.strip_prefix(start).is_some_and(|number: &str| number.parse::<u16>().is_ok());
    let is_current = host.env.get(DISPLAY_VARIABLE).is_some_and(|own| Path::new(own).ends_with(name));
    if path.is_dir() || path.is_file() {
        None
    } else if is_numbered("wayland-") || is_current {
        Some(Desktop::Wayland)
    } else if is_numbered("pipewire-") {
        Some(Desktop::Pipewire)
    } else {
        path.ends_with("pulse/native").then_some(Desktop::Pulseaudio)
    }
}

/// Without a name for the display, `$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY` would ask for the whole folder.
pub(super) fn display_name(variable: &str, host: &Host) -> Option<String> {
    let own = || host.variable(variable).filter(|name| !name.is_empty());
    (variable == DISPLAY_VARIABLE).then(|| own().unwrap_or_else(|| "wayland-0".into()))
}

/// Adds each server that is asked for by name, or that any service mounts, with its variables.
pub(super) fn add(plan: &mut Plan, wishes: &Wishes<'_>, ledger: &Ledger<'_>) {
    let mut servers = ledger.host.settings.desktop.clone();
    for team in &wishes.merged.lbox {
        servers.extend(team.value.desktop.iter().filter(|server| is_given(**server, team.source, ledger)));
    }
    servers.extend(plan.all_mounts().filter_map(|mount| match mount.source {
        MountSource::Socket(Service::Desktop(server)) => Some(server),
        _ => None,
    }));
    for server in servers {
        plan.services.insert(Service::Desktop(server));
        let socket = Service::Desktop(server).socket();
        // The project's value was meant for the host's socket, and the user's is deliberate.
        let (name, address) = match server {
            Desktop::Wayland => (DISPLAY_VARIABLE, socket),
            Desktop::Pipewire => ("PIPEWIRE_REMOTE", socket),
            Desktop::Pulseaudio => ("PULSE_SERVER", format!("unix:{socket}")),
        };
        if !ledger.host.settings.env.contains_key(name) {
            plan.container_env.insert(name.into(), address);
            plan.remote_env.remove(name);
        }
        set_if_empty(plan, "XDG_RUNTIME_DIR", RUNTIME_DIR);
        if server == Desktop::Wayland {
            // Without these, Qt and Electron look for X11.
            set_if_empty(plan, "XDG_SESSION_TYPE", "wayland");
            set_if_empty(plan, "ELECTRON_OZONE_PLATFORM_HINT", "auto");
        }
    }
}

fn set_if_empty(plan: &mut Plan, name: &str, value: &str) {
    if plan.container_env.get(name).is_none_or(String::is_empty) {
        plan.container_env.insert(name.into(), value.into());
    }
    plan.remote_env.retain(|key, own| key != name || own.as_deref() != Some(""));
}
