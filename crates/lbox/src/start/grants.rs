//! Getting the user's answer to what a project asks of the host.

use std::collections::BTreeMap;

use clap::Args;
use lbox_audit::{Event, Verdict};
use lbox_base::{Report, Result};
use lbox_image::Reference;
use lbox_plan::{
    BuildPlan, Decisions, Grant, Host, ImageFacts, ImageSource, Limits, Planned, Project, Request,
    ServiceImage, State, Survey, Task,
};
use lbox_supervisor::boxes::BoxDir;

use super::{initialize, screen};
use crate::{output, record};

#[derive(Debug, Clone, Copy, Default, Args)]
pub struct GrantFlags {
    /// Accept everything that the project asks of the host
    #[arg(long, conflicts_with = "without_grants")]
    pub trust: bool,
    /// Start without anything that the project asks of the host
    #[arg(long)]
    pub without_grants: bool,
}

/// What the answers are for, and so which requests need one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    ExistingBox,
    NewBox,
    Image { may_initialize: bool },
}

#[derive(Debug)]
pub struct Grants<'a> {
    project: Project,
    host: &'a Host,
    flags: GrantFlags,
    scope: Scope,
    decisions: Decisions,
    /// What `--without-grants` puts in their place. It is never stored.
    refusals: Decisions,
    /// All that the project asks for, once it has been answered.
    settled: Option<Survey>,
}

impl<'a> Grants<'a> {
    pub fn load(project: &Project, host: &'a Host, flags: GrantFlags) -> Result<Self> {
        Ok(Self {
            decisions: Decisions::load(&host.dirs, &project.folder)?,
            refusals: Decisions::all_declined(&host.dirs, &project.folder),
            project: project.clone(),
            host,
            flags,
            scope: Scope::ExistingBox,
            settled: None,
        })
    }

    pub fn within(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// The image that the project names, if it names one. That may need a grant of its own.
    pub fn image_source(&mut self) -> Result<Option<Reference>> {
        loop {
            match lbox_plan::image_source(&self.project, self.host, self.in_force())? {
                ImageSource::Host | ImageSource::Dockerfile => return Ok(None),
                ImageSource::Registry(reference) => return Ok(Some(reference.parse()?)),
                ImageSource::NeedsGrants(requests) => self.decide(&requests)?,
            }
        }
    }

    pub fn build_plan(&self, old_image: Option<&ImageFacts>) -> Result<Option<BuildPlan>> {
        lbox_plan::build_plan(&self.project, old_image, self.host, self.in_force())
    }

    pub fn service_images(&self, dev_image: &ImageFacts) -> Result<BTreeMap<String, ServiceImage>> {
        lbox_plan::service_images(&self.project, dev_image, self.host, self.in_force())
    }

    pub fn has_initialize(&self) -> Result<bool> {
        let survey = lbox_plan::survey(&self.project, None, self.host, &self.decisions)?;
        Ok(survey.requests.iter().any(Request::is_initialize))
    }

    pub fn wants_initialize(&self) -> Result<bool> {
        Ok(!self.flags.without_grants && self.has_initialize()?)
    }

    /// Fails as [`Self::settle`] would for a faulty configuration or for want of a terminal, but asks nothing.
    pub fn check(&self, image: Option<&ImageFacts>) -> Result<()> {
        if self.flags.without_grants {
            return image.map_or(Ok(()), |image| self.plan(image).map(drop));
        }
        let open = self.open_requests(&self.survey(image)?);
        if open.is_empty() || self.flags.trust || output::can_ask() {
            Ok(())
        } else {
            Err(unanswered(&open, &self.project))
        }
    }

    /// Gets an answer to every request, and gives `initializeCommand` if it is approved.
    pub fn settle(&mut self, image: Option<&ImageFacts>) -> Result<Vec<Task>> {
        if self.flags.without_grants {
            return Ok(Vec::new());
        }
        // One answer can bring up more requests, such as the variables that an env file names.
        loop {
            let survey = self.survey(image)?;
            let open = self.open_requests(&survey);
            if open.is_empty() {
                return Ok(self.settled.insert(survey).initialize.clone());
            }
            self.decide(&open)?;
        }
    }

    /// Gets every answer, and runs `initializeCommand` if it is approved.
    pub fn initialize(&mut self, image: Option<&ImageFacts>) -> Result<()> {
        let tasks = self.settle(image)?;
        if !tasks.is_empty() {
            super::others::refuse_writers(&self.host.dirs, &self.project)?;
        }
        // The grant has private variables by name, where the tasks have their values.
        for request in self.settled.iter().flat_map(|survey| &survey.requests).filter(|_| !tasks.is_empty()) {
            let Grant::Initialize { tasks: shown } = &request.grant else { continue };
            for task in shown {
                record::note_early(
                    &self.dir(),
                    &record::command("initializeCommand", &task.argv, None, None),
                );
            }
        }
        initialize::run(&tasks, &self.project.folder)
    }

    /// For a box that runs: `--trust` counts for its next start, but for `initializeCommand`.
    pub fn trust_if_told(&mut self, image: &ImageFacts) -> Result<()> {
        if !self.flags.trust {
            return Ok(());
        }
        let mut open = self.open_requests(&self.survey(Some(image))?);
        open.retain(|request| !request.is_initialize());
        if open.is_empty() { Ok(()) } else { self.decide(&open) }
    }

    /// What a configuration of this folder holds back, given the user's answers.
    pub fn limits(&self, project: &Project, image: Option<&ImageFacts>) -> Result<Limits> {
        Ok(lbox_plan::survey(project, image, self.host, self.in_force())?.limits)
    }

    pub fn plan(&self, image: &ImageFacts) -> Result<Planned> {
        let mut planned = lbox_plan::plan(&self.project, Some(image), self.host, self.in_force())?;
        super::furnish::add_variables(&mut planned.plan);
        crate::secrets::add_variables(self.host, &mut planned.plan);
        Ok(planned)
    }

    pub fn box_starts(&mut self) -> Result<()> {
        self.decisions.box_started()
    }

    /// Only once the box has started: if a rebuild fails, the old box still needs its answers.
    pub fn forget_unasked(&mut self) -> Result<()> {
        if super::others::any_differs(&self.host.dirs, &self.project)? {
            return Ok(());
        }
        self.settled.take().map_or(Ok(()), |survey| self.decisions.forget_unasked(&survey))
    }

    fn in_force(&self) -> &Decisions {
        if self.flags.without_grants { &self.refusals } else { &self.decisions }
    }

    fn survey(&self, image: Option<&ImageFacts>) -> Result<Survey> {
        let mut survey = lbox_plan::survey(&self.project, image, self.host, &self.decisions)?;
        if self.scope != Scope::ExistingBox {
            survey.include_build(&self.project, self.host, &self.decisions)?;
        }
        if let Scope::Image { may_initialize } = self.scope {
            survey.requests.retain(|it| it.bears_on_build() && (may_initialize || !it.is_initialize()));
            survey.initialize.retain(|_| may_initialize);
        }
        Ok(survey)
    }

    fn open_requests(&self, survey: &Survey) -> Vec<Request> {
        let is_open = |request: &&Request| match request.state {
            State::Approved => false,
            State::Declined => self.flags.trust,
            State::Undecided => true,
        };
        survey.requests.iter().filter(is_open).cloned().collect()
    }

    fn decide(&mut self, requests: &[Request]) -> Result<()> {
        let requests = &screen::in_order(requests);
        let list = screen::list(requests)?;
        if self.flags.trust {
            output::step(format!("Granted by --trust:\n{list}"));
            self.decisions.approve(requests)?;
            requests.iter().for_each(|request| self.note(request, Verdict::Approved));
            return Ok(());
        }
        if !output::can_ask() {
            return Err(unanswered(requests, &self.project));
        }

        output::step(format!("\nThis project asks for access beyond its box:\n\n{list}\n"));
        let chosen = ask_which(requests.len())?;
        for (request, is_chosen) in requests.iter().zip(chosen) {
            match is_chosen {
                false if request.is_required() => return Err(nothing_started()),
                false => self.decisions.decline([request])?,
                true if request.is_initialize() && ask_always()? => {
                    self.decisions.approve_always([request])?
                }
                true => self.decisions.approve([request])?,
            }
            self.note(request, if is_chosen { Verdict::Approved } else { Verdict::Declined });
        }
        Ok(())
    }

    fn note(&self, request: &Request, verdict: Verdict) {
        record::note_early(&self.dir(), &Event::Grant { grant: request.grant.description(), verdict });
    }

    fn dir(&self) -> BoxDir {
        BoxDir::of_project(&self.host.dirs, &self.project)
    }
}

fn ask_which(count: usize) -> Result<Vec<bool>> {
    loop {
        let answer = output::ask("Allow which? [a]ll, [n]one, numbers such as 1 3, or Enter to cancel:")?;
        if answer.is_empty() {
            return Err(nothing_started());
        }
        if let Some(chosen) = parse_choice(&answer, count) {
            return Ok(chosen);
        }
    }
}

fn parse_choice(answer: &str, count: usize) -> Option<Vec<bool>> {
    let mut chosen = vec![matches!(answer, "a" | "all"); count];
    if !matches!(answer, "a" | "all" | "n" | "no" | "none") {
        for number in answer.split([' ', ',']).filter(|word| !word.is_empty()) {
            *chosen.get_mut(number.parse::<usize>().ok()?.checked_sub(1)?)? = true;
        }
    }
    Some(chosen)
}

fn ask_always() -> Result<bool> {
    output::notice(
        "initializeCommand may call files that the box can edit, so lbox asks again whenever the box has run. \
         With \"always\", the box can run anything on your computer by editing such a file.",
    );
    Ok(output::ask("Press Enter to allow it this once, or type \"always\":")? == "always")
}

fn unanswered(requests: &[Request], project: &Project) -> Report {
    let hint = match project.run {
        Some(_) => "run it in a project's folder, answer in a terminal, or accept it all with --trust",
        None => "answer in a terminal, accept it all with --trust, or start with --without-grants",
    };
    match screen::list(&screen::in_order(requests)) {
        Ok(list) => {
            Report::new(format!("this project asks for access beyond its box:\n{list}")).or_hint(hint)
        }
        Err(report) => report,
    }
}

fn nothing_started() -> Report {
    Report::new("nothing was started").or_hint("run the command again to answer")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unclear_answer_chooses_nothing() {
        assert_eq!(parse_choice("3, 1", 3), Some(vec![true, false, true]));
        assert_eq!(parse_choice("all", 2), Some(vec![true, true]));
        assert_eq!(parse_choice("n", 2), Some(vec![false, false]));
        for answer in ["0", "1 4", "maybe", "-1", "a 1"] {
            assert_eq!(parse_choice(answer, 3), None, "{answer}");
        }
    }
}
