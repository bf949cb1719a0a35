//! A trial run of the planner, to learn which questions a start would put.

use std::collections::BTreeSet;

use lbox_base::Result;

use super::ledger::{Ledger, Phase};
use super::{Planned, assemble, build, compose, run};
use crate::{Decision, Decisions, Grant, Host, ImageFacts, Limits, Project, Request, Source, State, Task};

/// What a start would ask for.
#[derive(Debug, Clone)]
pub struct Survey {
    pub requests: Vec<Request>,
    /// `initializeCommand`, to run in the project's folder. Empty unless approved.
    pub initialize: Vec<Task>,
    pub limits: Limits,
    /// Their names may depend on the project's folder, but their order does not.
    pub volumes: Vec<crate::Volume>,
    /// Variables that would be asked for if the host had them.
    unset: BTreeSet<String>,
    saw_image: bool,
    saw_build: bool,
}

impl Survey {
    pub fn undecided(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.state == State::Undecided)
    }

    /// Adds what building the image asks for. Only a new box needs that.
    pub fn include_build(&mut self, project: &Project, host: &Host, decisions: &Decisions) -> Result<()> {
        let ledger = Ledger::new(host, decisions, Phase::Survey);
        build::Wanted::gather(project, &ledger)?;
        compose::ask_for_builds(project, &ledger)?;
        let entries = ledger.close()?;
        self.requests.extend(entries.requests);
        self.unset.extend(entries.unset);
        self.saw_build = true;
        Ok(())
    }

    /// Whether this answer is still of use, here or in another shell.
    pub(crate) fn may_ask(&self, decision: &Decision) -> bool {
        self.requests.iter().any(|request| request.grant == decision.grant)
            || (decision.source == Source::Image && !self.saw_image)
            // A device may be unplugged now, or have an ACL only while the user sits at this computer.
            || (decision.grant == Grant::HostGroups
                && self.requests.iter().any(|it| matches!(it.grant, Grant::Device { .. } | Grant::Gpu)))
            || (decision.grant.is_for_build() && !self.saw_build)
            || decision.grant.variable().is_some_and(|name| self.unset.contains(name))
    }
}

/// Lists the requests. Unlike [`crate::plan`], it does not mind a missing mount source or env file, or a
/// declined folder, and it looks past an undecided variable to what that would lead to.
pub fn survey(
    project: &Project,
    image: Option<&ImageFacts>,
    host: &Host,
    decisions: &Decisions,
) -> Result<Survey> {
    if let Some(run) = &project.run {
        let Planned { plan, requests, .. } =
            run::plan((project, run), image, (host, decisions), Phase::Survey)?;
        let (limits, (initialize, unset, volumes)) = (Limits::of(project, &plan), Default::default());
        return Ok(Survey {
            requests,
            initialize,
            limits,
            volumes,
            unset,
            saw_image: false,
            saw_build: false,
        });
    }
    let ledger = Ledger::new(host, decisions, Phase::Survey);
    let (plan, _) = assemble(project, image, &ledger)?;
    let entries = ledger.close()?;
    let limits = Limits::of(project, &plan);
    let volumes = plan.volumes().cloned().collect();
    let initialize = plan.lifecycle.initialize;
    Ok(Survey {
        requests: entries.requests,
        initialize,
        limits,
        volumes,
        unset: entries.unset,
        saw_image: image.is_some(),
        saw_build: false,
    })
}
