//! `lbox open`.

use std::time::SystemTime;

use clap::Args;
use clap::builder::PossibleValuesParser;
use lbox_base::{Report, Result};
use lbox_plan::{EditorSettings, Stage};

use super::up::{Start, summarize};
use crate::context::Context;
use crate::editor::desktop::{App, Desktop, Route};
use crate::process::Remote;
use crate::start::{Starter, lifecycle};
use crate::{browser, editor, output};

/// Start the project's box, and open an editor in it
#[derive(Debug, Args)]
pub struct Open {
    #[command(flatten)]
    pub start: Start,
    /// Which editor to open [default: editor.default in config.toml, else browser]
    #[arg(long, value_parser = editor_names())]
    editor: Option<String>,
    /// How a desktop editor attaches [default: ssh]
    #[arg(long, value_name = "ROUTE")]
    via: Option<Route>,
    /// Add lbox's Include line to ~/.ssh/config without asking, as desktop editors need
    #[arg(long)]
    add_ssh_include: bool,
    /// Only print the editor's URL
    #[arg(long)]
    no_launch: bool,
}

fn editor_names() -> PossibleValuesParser {
    PossibleValuesParser::new(["browser"].into_iter().chain(EditorSettings::DESKTOP_EDITORS))
}

impl Open {
    pub fn run(&self, context: &Context) -> Result<()> {
        let starter = self.start.starter(context)?;
        let desktop = self.desktop(context, &starter)?;
        let mut remote = starter.up(&self.start.project, self.start.grants)?;
        let (since, wait_for) = (SystemTime::now(), remote.plan().lifecycle.wait_for);
        // After a failure the editor opens all the same: it is the best place to mend things.
        let early = lifecycle::run_through(&mut remote, wait_for);

        let settings = &starter.host.settings.editor;
        let url = match &desktop {
            Some(desktop) => desktop.prepare(context, &mut remote, self.add_ssh_include),
            None => editor::server::start(context, settings, &mut remote),
        };
        let url = url.inspect_err(|_| early.as_ref().err().into_iter().for_each(output::error))?;
        let mut summary = summarize(&remote)?;
        summary["url"] = url.as_str().into();
        if self.start.json { output::json(&summary) } else { output::line(&url) }?;
        let launched = desktop.as_ref().map_or(Ok(()), |desktop| desktop.launch(context, &remote, &url));
        if desktop.is_none() && !self.no_launch {
            open_browser(context, settings, &remote);
        }

        let late = early.and_then(|()| lifecycle::run_through(&mut remote, Stage::PostStart));
        drop(starter);
        launched.inspect_err(|_| late.as_ref().err().into_iter().for_each(output::error))?;
        let is_left_to_editor = desktop.as_ref().is_some_and(Desktop::runs_post_attach);
        late.and_then(|()| if is_left_to_editor { Ok(()) } else { lifecycle::run_attach_steps(&mut remote) })
            .inspect_err(|_| remote.explain_failure(since))
    }

    /// The desktop editor to open, unless it is the browser's turn.
    fn desktop(&self, context: &Context, starter: &Starter<'_>) -> Result<Option<Desktop>> {
        let settings = &starter.host.settings.editor;
        let Some(app) = self.editor.as_deref().or(settings.default.as_deref()).and_then(App::named) else {
            return match self.via {
                Some(_) => Err(Report::new("--via is for desktop editors").or_hint("add `--editor code`")),
                None => Ok(None),
            };
        };
        let mut desktop = Desktop::new(app, self.via.unwrap_or(Route::Ssh))?;
        if !self.no_launch {
            desktop.locate(context, settings, &starter.folder)?;
        }
        Ok(Some(desktop))
    }
}

fn open_browser(context: &Context, settings: &EditorSettings, remote: &Remote) {
    let open = |url: String| browser::open(settings, &context.reach(), &url);
    if let Err(report) = editor::server::ticket_url(remote).and_then(open) {
        output::notice(format!("{report}; open the URL yourself"));
    }
}
