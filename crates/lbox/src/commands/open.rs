//! `lbox open`.

use std::time::SystemTime;

use clap::{Args, ValueEnum};
use lbox_base::Result;
use lbox_plan::Stage;

use super::up::{Start, summarize};
use crate::context::Context;
use crate::start::lifecycle;
use crate::{browser, editor, output};

/// Start the project's box, and open an editor in it
#[derive(Debug, Args)]
pub struct Open {
    #[command(flatten)]
    pub start: Start,
    /// Which editor to open
    #[arg(long, default_value = "browser")]
    editor: Kind,
    /// Only print the editor's URL
    #[arg(long)]
    no_launch: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Kind {
    Browser,
}

impl Open {
    pub fn run(&self, context: &Context) -> Result<()> {
        let starter = self.start.starter(context)?;
        let mut remote = starter.up(&self.start.project, self.start.grants)?;
        let (since, wait_for) = (SystemTime::now(), remote.plan().lifecycle.wait_for);
        // After a failure the editor opens all the same: it is the best place to mend things.
        let early = lifecycle::run_through(&mut remote, wait_for);

        let settings = &starter.host.settings.editor;
        let url = editor::start(context, settings, &mut remote)
            .inspect_err(|_| early.as_ref().err().into_iter().for_each(output::error))?;
        let mut summary = summarize(&remote)?;
        summary["url"] = url.as_str().into();
        if self.start.json { output::json(&summary) } else { output::line(&url) }?;
        if !self.no_launch
            && let Err(report) = editor::ticket_url(&remote).and_then(|url| browser::open(settings, &url))
        {
            output::notice(format!("{report}; open the URL yourself"));
        }

        let late = early.and_then(|()| lifecycle::run_through(&mut remote, Stage::PostStart));
        drop(starter);
        late.and_then(|()| lifecycle::run_attach_steps(&mut remote))
            .inspect_err(|_| remote.explain_refusals(since))
    }
}
