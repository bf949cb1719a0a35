//! Desktop editors, which run on the host and attach to a box.

mod app;
mod attach;
mod launch;

use std::path::{Path, PathBuf};

pub use app::{App, Route};
pub use attach::follow_connection;
use lbox_base::stored::Stored;
use lbox_base::{Report, Result};
use lbox_plan::EditorSettings;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::context::Context;
use crate::editor::extensions;
use crate::process::Remote;
use crate::{docker, output, ssh};

/// `desktop.json`.
#[derive(Serialize, Deserialize)]
struct Told {
    exposure: bool,
}

impl Stored for Told {
    const VERSION: u32 = 1;
}

/// A desktop editor that can attach by this route.
#[derive(Debug)]
pub struct Desktop {
    app: App,
    route: Route,
    /// `None` if it is not to be launched.
    program: Option<PathBuf>,
}

impl Desktop {
    pub fn new(app: App, route: Route) -> Result<Self> {
        if route == Route::DevContainers && !app.has_dev_containers() {
            return Err(Report::new(format!("{} has no Dev Containers extension", app.title()))
                .or_hint("leave --via out, and it attaches over SSH"));
        }
        Ok(Self { app, route, program: None })
    }

    /// Finds the program to launch. `project` may have no box yet, but is about to.
    pub fn locate(&mut self, context: &Context, settings: &EditorSettings, project: &Path) -> Result<()> {
        let mut reach = context.reach();
        reach.0.push(project.into());
        self.program = Some(self.app.find(settings, &reach)?);
        Ok(())
    }

    /// Readies the box and the route, and gives the URL that the editor opens.
    pub fn prepare(&self, context: &Context, remote: &mut Remote, may_include: bool) -> Result<String> {
        let target = match self.route {
            Route::Ssh => match ssh::prepare_for_editor(context, remote, may_include) {
                // Whoever only wants the URL may have their own way to the entry.
                Err(report) if self.program.is_none() => {
                    let host = ssh::register(context, &remote.dir, &remote.record)?.host;
                    output::advice(&report);
                    host
                }
                host => host?,
            },
            Route::DevContainers => {
                let path = json!(docker::program(context)?.to_string_lossy());
                let title = self.app.title();
                output::notice(format!(
                    "{title} needs this in its settings: \"dev.containers.dockerPath\": {path}"
                ));
                remote.record.name.clone()
            }
        };
        self.warn_once(remote)?;

        extensions::report_failures(&remote.dir);
        if let Some(folder) = self.app.server_folder(self.program.as_deref()) {
            if !remote.plan().extensions.is_empty() {
                extensions::announce(remote.plan());
            }
            attach::customize(remote, folder).err().iter().for_each(output::advice);
        }
        if !self.runs_post_attach() {
            attach::expect_window(remote).err().iter().for_each(output::advice);
        }
        Ok(self.app.url(self.route, &target, &remote.plan().workspace_folder))
    }

    /// The Dev Containers extension finds `postAttachCommand` in the container's label, and runs it itself.
    pub fn runs_post_attach(&self) -> bool {
        self.route == Route::DevContainers
    }

    pub fn launch(&self, context: &Context, remote: &Remote, url: &str) -> Result<()> {
        let Some(program) = &self.program else { return Ok(()) };
        // Only now is it known what else the box can write.
        let launched = context.reach().refuse(Some(program)).and_then(|()| {
            output::step(format!("Opening {}", self.app.title()));
            launch::launch(context, remote.plan(), (self.app, self.route), program, url)
        });
        launched.inspect_err(|_| attach::expect_no_window(remote))
    }

    fn warn_once(&self, remote: &Remote) -> Result<()> {
        let file = remote.dir.path().join("desktop.json");
        if Told::load(&file)?.is_some_and(|told| told.exposure) {
            return Ok(());
        }
        let message = format!(
            "while {} is attached, hostile code in the box can run commands on this computer through it, and use its \
             git credentials",
            self.app.title()
        );
        output::advice(
            &Report::new(message).or_hint("for code that you do not trust, use `--editor browser`"),
        );
        Told { exposure: true }.save(&file)
    }
}
