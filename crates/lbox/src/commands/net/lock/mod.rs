//! `lbox net lock`.

mod review;
mod save;

use std::collections::BTreeSet;

use clap::Args;
use lbox_audit::Summary;
use lbox_base::stored::Stored;
use lbox_base::{Report, Result};
use lbox_net::{Mode, Policy, Verdict};
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_supervisor::gateway;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::review::{Choice, Review};
use self::save::Place;
use crate::context::Context;
use crate::{output, record, start};

/// Review the hosts that the box has reached, and from now on allow only those
#[derive(Debug, Args)]
pub struct Lock {
    /// Leave out a HOST or HOST:PORT
    #[arg(long, value_name = "HOST")]
    drop: Vec<String>,
    /// Take in one that was refused, or dropped earlier
    #[arg(long, value_name = "HOST")]
    keep: Vec<String>,
    /// Save the list as a profile of your own, which this project then uses
    #[arg(long, value_name = "NAME", conflicts_with = "project")]
    profile: Option<String>,
    /// Save the list in the project's devcontainer.json, for the whole team
    #[arg(long)]
    project: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Show the list, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

/// The record goes on naming what a review dropped, so the next review has to know.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Dropped {
    rules: BTreeSet<String>,
}

impl Stored for Dropped {
    const VERSION: u32 = 1;
}

impl Lock {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (dir, record) = context.nearest_box()?;
        let place = Place::new(context, &record, self.profile.as_deref(), self.project)?;
        let mut review = self.prepare(context, &dir, &record)?;
        if !self.json && (self.dry_run || self.yes || !output::can_ask()) {
            review.show()?;
        }
        if !self.dry_run {
            self.confirm(&mut review)?;
            let (kept, dropped) = (review.rules(Choice::Keep), review.rules(Choice::Drop));
            Dropped { rules: dropped.into_iter().collect() }.save(&dir.dropped_hosts())?;
            let record = place.save(context, &dir, &kept)?;
            start::refresh_network(context, &dir, &record)?;
            output::step(format!("Locked {}; its allowlist is in {place}", record.name));
            tell_exceptions(&review, &policy(context, &record)?);
        }
        if !self.json {
            return Ok(());
        }
        output::json(&json!({ "locked": !self.dry_run, "allow": review.rules(Choice::Keep), "seen": review }))
    }

    fn prepare(&self, context: &Context, dir: &BoxDir, record: &Record) -> Result<Review> {
        let policy = policy(context, record)?;
        if policy.mode == Mode::None {
            let report = Report::new("the box has no network, so a lock would only loosen it");
            return Err(report.or_hint("run `lbox net mode open`, work as usual, and lock then"));
        }
        record::catch_up(dir);
        let summary = Summary::read(&dir.audit())?;
        if summary.left_out() > 0 {
            output::notice("the box has tried more hosts than the record holds, so some are missing here");
        }
        let dropped = Dropped::load(&dir.dropped_hosts())?.unwrap_or_default();
        let mut review = Review::new(summary.hosts().to_vec(), &policy, &dropped.rules);
        if review.0.is_empty() {
            return Err(Report::new("the box has connected to no host yet")
                .or_hint("work in it as usual first; `lbox net mode allowlist` locks it with no hosts"));
        }
        self.keep.iter().try_for_each(|host| review.choose(host, Choice::Keep))?;
        self.drop.iter().try_for_each(|host| review.choose(host, Choice::Drop))?;
        Ok(review)
    }

    fn confirm(&self, review: &mut Review) -> Result<()> {
        if self.yes {
            Ok(())
        } else if output::can_ask() && !self.json {
            review.ask()
        } else {
            Err(Report::new("nothing was locked, since nobody has reviewed the list").or_hint(
                "accept it with --yes and any --drop HOST, or review it in a terminal, without --json",
            ))
        }
    }
}

fn policy(context: &Context, record: &Record) -> Result<Policy> {
    gateway::policy(&start::next_plan(context, record)?.network)
}

/// A lock takes no rule away, so an earlier one may overrule a choice, or open more than was seen.
fn tell_exceptions(review: &Review, policy: &Policy) {
    let kept = review.rules(Choice::Keep);
    let in_force = policy.allow.iter().chain(&policy.allow_public).map(ToString::to_string);
    let others: Vec<_> = in_force.filter(|rule| !kept.contains(rule)).collect();
    if !others.is_empty() {
        output::notice(format!("other rules also allow: {}", others.join(", ")));
    }
    for candidate in &review.0 {
        let (rule, explained) = (&candidate.rule, policy.explain(&candidate.destination));
        let state = match (candidate.choice, explained.verdict) {
            (Choice::Drop, Verdict::Allow) => "open",
            (Choice::Keep, Verdict::Deny) => "closed",
            _ => continue,
        };
        let report = Report::new(format!("{rule} stays {state}: {}", explained.reason));
        output::advice(&report.or_hint(format!("`lbox net check {rule}` says more")));
    }
}
