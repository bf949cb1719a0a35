//! The browser editor's server in a box.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use lbox_base::stored::Stored;
use lbox_base::{Channel, Context as _, Dirs, Report, Result};
use lbox_net::EditorAddress;
use lbox_plan::{EditorSettings, Plan};
use lbox_runtime::init::{Address, Exit, Request};
use lbox_supervisor::{EDITOR_DATA, EDITOR_SOCKET, Tool};
use lbox_tools::{EDITOR_IMAGE, EDITOR_MOUNT, EDITOR_RUNTIME_MOUNT, Editor};
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};

use super::{IN_FOLDER, extensions, machine_settings};
use crate::context::Context;
use crate::process::{Remote, has_input};
use crate::{images, output};

/// `[["skipWelcome","true"]]`. openvscode-server's tour would take the focus from whoever is typing.
const SKIP_TOUR: &str = "payload=%5B%5B%22skipWelcome%22,%22true%22%5D%5D";
const START_PATIENCE: Duration = Duration::from_secs(60);

/// An editor, ready to be brought into a box.
#[derive(Debug, Serialize, Deserialize)]
struct Kit {
    tools: [Tool; 2],
    serve: Vec<String>,
    install_extensions: Vec<String>,
}

/// `editor.json`. A browser keeps an editor's state by origin, so a box keeps its own.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Origin {
    name: String,
    port: u16,
}

impl Stored for Origin {
    const VERSION: u32 = 1;
}

/// Starts the editor unless it runs, and gives its URL.
pub fn start(context: &Context, settings: &EditorSettings, remote: &mut Remote) -> Result<String> {
    let dialer = remote.running.session()?;
    dialer.send(&Request::Dial).context("the box's init does not answer")?;
    let answers = || Address::Socket(EDITOR_SOCKET.into()).dial(&dialer).is_ok();
    let had_failures = extensions::report_failures(&remote.dir);
    let is_running = answers();
    if !is_running || had_failures {
        let _lease = context.lease()?;
        let kit = find(context, settings, remote.plan())?;
        if !is_running {
            output::step("Starting the editor");
            kit.tools.into_iter().try_for_each(|tool| remote.running.mount(tool))?;
            machine_settings::apply(remote, EDITOR_DATA).err().iter().for_each(output::advice);
            await_start(&remote.service("editor", kit.serve)?, answers)?;
        }
        if !remote.plan().extensions.is_empty() {
            extensions::announce(remote.plan());
            remote.service("installer of extensions", kit.install_extensions)?;
        }
    }

    let file = remote.dir.path().join("editor.json");
    let before = Origin::load(&file)?;
    let preferred =
        before.clone().map(|Origin { name, port }| EditorAddress { name, port, token: String::new() });
    let address = remote.running.gateway()?.publish_editor(EDITOR_SOCKET.into(), preferred)?;
    let origin = Origin { name: address.name.clone(), port: address.port };
    if before.as_ref() != Some(&origin) {
        origin.save(&file)?;
    }
    Ok(with_view(&address.url(), remote))
}

/// The URL to give a browser. Other users can read its command line, so this one works only once.
pub fn ticket_url(remote: &Remote) -> Result<String> {
    Ok(with_view(&remote.running.gateway()?.editor_ticket_url()?, remote))
}

fn with_view(url: &str, remote: &Remote) -> String {
    let folder = utf8_percent_encode(&remote.plan().workspace_folder, IN_FOLDER);
    format!("{url}&folder={folder}&{SKIP_TOUR}")
}

fn await_start(service: &Channel, answers: impl Fn() -> bool) -> Result<()> {
    let start = Instant::now();
    while !answers() {
        thread::sleep(Duration::from_millis(20));
        if has_input(service) && service.receive::<Exit>().is_ok() {
            return Err(
                Report::new("the editor ended as it started").or_hint("`lbox logs` shows what it said")
            );
        }
        if start.elapsed() > START_PATIENCE {
            return Err(
                Report::new("the editor did not start in time").or_hint("`lbox logs` shows what it said")
            );
        }
    }
    Ok(())
}

/// The host's editor, unless there is none or the settings prefer an image's.
pub fn on_host(context: &Context, settings: &EditorSettings) -> Result<Option<Editor>> {
    let reach = context.reach();
    reach.refuse(settings.path.as_deref())?;
    let search_path =
        settings.image.is_none().then(|| reach.search_path(&["code-server", "openvscode-server", "node"]));
    Ok(Editor::locate(settings.path.as_deref(), search_path.as_deref())?)
}

/// From the settings, else `PATH`, else code-server's official image.
fn find(context: &Context, settings: &EditorSettings, plan: &Plan) -> Result<Kit> {
    let cache = context.dirs.cache.join("tools");
    Dirs::create_private(&cache)?;
    if let Some(editor) = on_host(context, settings)? {
        return kit(&editor, (vec![editor.app_dir()], "/".into()), &cache, plan);
    }

    let reference = settings.image.as_deref().unwrap_or(EDITOR_IMAGE).parse()?;
    let image = images::find_or_pull(context, &reference).map_err(|report| Report {
        hint: Some("install code-server or openvscode-server, or set editor.path in config.toml".into()),
        ..report.during("cannot get an editor")
    })?;
    images::look_into(context, &image, |root| {
        let editor = Editor::in_root(root)?;
        let folder = editor.app_dir().strip_prefix(root).context("the editor is not in its image")?.into();
        kit(&editor, (image.layers.clone(), folder), &cache, plan)
    })
}

fn kit(editor: &Editor, (layers, folder): (Vec<PathBuf>, PathBuf), cache: &Path, plan: &Plan) -> Result<Kit> {
    let name = |mount: &str| mount.rsplit('/').next().unwrap_or(mount).to_owned();
    let runtime =
        Tool { name: name(EDITOR_RUNTIME_MOUNT), layers: vec![editor.runtime(cache)?], folder: "/".into() };
    Ok(Kit {
        tools: [Tool { name: name(EDITOR_MOUNT), layers, folder }, runtime],
        serve: editor.serve_command(EDITOR_SOCKET, EDITOR_DATA),
        install_extensions: editor.install_command(
            EDITOR_DATA,
            &extensions::failures_file(),
            &plan.extensions,
        ),
    })
}
