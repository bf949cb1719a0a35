//! `lbox trust`.

use clap::{Args, Subcommand};
use lbox_audit::{Event, Verdict};
use lbox_base::{Report, Result};
use lbox_plan::{Answer, Decision, Decisions};
use lbox_supervisor::Running;
use serde_json::json;

use crate::context::Context;
use crate::{output, record, start};

/// Show or revoke your answers to what the project asks of the host
#[derive(Debug, Args)]
pub struct Trust {
    /// Print the answers as JSON
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Forget answers, so that the next `up` asks again
    Revoke {
        /// From the list that `lbox trust` shows
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<String>,
        /// Forget every answer for this project
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

impl Trust {
    pub fn run(&self, context: &Context) -> Result<()> {
        let folder = context.project_folder()?;
        let mut decisions = Decisions::load(&context.dirs, &folder)?;
        let Some(Action::Revoke { ids, all }) = &self.action else { return self.show(decisions.list()) };

        let find = |id: &String| {
            let found = decisions.list().iter().find(|decision| decision.grant.id() == *id).cloned();
            found.ok_or_else(|| {
                Report::new(format!("no answer has the id {id:?}")).or_hint("`lbox trust` lists them")
            })
        };
        let chosen =
            if *all { decisions.list().to_vec() } else { ids.iter().map(find).collect::<Result<_>>()? };
        let own = context.box_dir(&folder);
        let dirs: Vec<_> = own.others()?.into_iter().map(|(dir, _)| dir).chain([own]).collect();
        for decision in &chosen {
            decisions.revoke(&decision.grant)?;
            output::step(format!("Revoked: {}", decision.grant.description()));
            for dir in dirs.iter().filter(|dir| dir.path().exists()) {
                record::note(
                    dir,
                    &Event::Grant { grant: decision.grant.description(), verdict: Verdict::Revoked },
                );
            }
        }

        // One box that fails does not hold up the others.
        let mut outcome = Ok(());
        for dir in &dirs {
            if let (Some(record), Some(_), false) = (dir.record()?, Running::find(dir)?, chosen.is_empty()) {
                output::notice(
                    "the running box keeps its mounts, devices, open windows, variables and ports until `lbox stop`",
                );
                outcome = outcome.and(start::refresh_network(context, dir, &record));
            }
        }
        outcome
    }

    fn show(&self, decisions: &[Decision]) -> Result<()> {
        if self.json {
            let entry = |Decision { grant, source, answer }: &Decision| json!({ "id": grant.id(), "answer": answer, "source": source, "description": grant.description(), "grant": grant });
            return output::json(&decisions.iter().map(entry).collect::<Vec<_>>());
        }
        if decisions.is_empty() {
            output::step("This project has no grants");
            return Ok(());
        }
        let row = |Decision { grant, source, answer }: &Decision| {
            let answer = match answer {
                Answer::Always => "allowed",
                Answer::UntilBoxRuns => "once",
                Answer::Declined => "declined",
            };
            [grant.id(), answer.into(), source.to_string(), grant.description()]
        };
        output::table(["ID", "ANSWER", "ASKED BY", "REQUEST"], decisions.iter().map(row))
    }
}
