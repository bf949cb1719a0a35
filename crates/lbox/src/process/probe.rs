//! `userEnvProbe`: the variables that the remote user's shell would give a program.

use std::time::Duration;

use lbox_base::{Context, Result};
use lbox_plan::{Env, EnvProbe};
use lbox_runtime::init::BINARY;

use super::{Captured, Remote};
use crate::output;

const PATIENCE: Duration = Duration::from_secs(10);
/// Start-up files print all sorts of things around the line that matters.
const MARKER: &str = "lbox-variables:";
/// These describe the probing shell itself.
const TRANSIENT: &[&str] = &["_", "OLDPWD", "PWD", "SHLVL", "TERM"];

/// The box's side: `lbox internal variables`.
pub fn print_variables() -> Result<()> {
    let json = serde_json::to_string(&crate::context::variables()).context("cannot write the variables")?;
    output::to_stdout(format!("\n{MARKER}{json}\n").as_bytes())
}

/// A shell that fails or hangs costs only its variables.
pub(super) fn probe(remote: &Remote) -> Result<Env> {
    let plan = remote.plan();
    let flags = match plan.env_probe {
        EnvProbe::None => return Ok(Env::new()),
        EnvProbe::Login => &["-l", "-c"][..],
        EnvProbe::Interactive => &["-i", "-c"],
        EnvProbe::LoginInteractive => &["-l", "-i", "-c"],
    };
    let (shell, command) =
        (remote.description.account.usable_shell(), format!("{BINARY} internal variables"));
    let mut process =
        remote.process_as(&plan.remote_user, Env::new(), [&[shell], flags, &[&command]].concat());
    process.env = plan.container_env.clone();
    // Not the workspace, where tools such as direnv would run what they find.
    process.directory = "/".into();

    let mut probed: Option<Env> = None;
    let ran = Captured::start(remote, process).and_then(|mut shell| {
        shell.wait(Some(PATIENCE), |line| {
            probed =
                line.strip_prefix(MARKER).and_then(|json| serde_json::from_str(json).ok()).or(probed.take());
        })
    });
    let Some(mut probed) = probed else {
        let why = ran.map_or_else(
            |report| report.message,
            |exit| if exit.is_some() { "it ended first" } else { "it hung" }.into(),
        );
        output::notice(format!(
            "could not read the variables of {shell} ({why}); \"userEnvProbe\": \"none\" skips this"
        ));
        return Ok(Env::new());
    };
    probed.retain(|name, _| !TRANSIENT.contains(&name.as_str()));
    if let (Some(path), Some(original)) = (probed.get_mut("PATH"), plan.container_env.get("PATH")) {
        *path = restore_path(path, original);
    }
    Ok(probed)
}

/// Debian's and Alpine's `/etc/profile` replace `PATH`, and with it the folders that the image added.
/// Each lost folder goes back behind the one that it followed.
fn restore_path(probed: &str, original: &str) -> String {
    let mut folders: Vec<_> = probed.split(':').collect();
    let original: Vec<_> = original.split(':').collect();
    // What the shell put in front stays there.
    let mut place = folders.iter().position(|folder| original.contains(folder)).unwrap_or(folders.len());
    for folder in original {
        place = match folders.iter().position(|known| *known == folder) {
            Some(found) => found + 1,
            None => {
                folders.insert(place, folder);
                place + 1
            }
        };
    }
    folders.join(":")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_images_folders_come_back_in_their_order() {
        assert_eq!(
            restore_path("/mine:/usr/bin:/bin", "/py:/go:/usr/bin:/sbin:/bin"),
            "/mine:/py:/go:/usr/bin:/sbin:/bin"
        );
        assert_eq!(restore_path("/nvm:/bin:/py", "/py:/bin"), "/nvm:/bin:/py");
    }
}
