//! Where a lock keeps its list.

use std::fmt::{self, Display};

use lbox_audit::{Event, Verdict};
use lbox_base::{Dirs, Report, Result, host_path, stored};
use lbox_plan::{ConfigFile, Decisions, Grant, NetList, NetMode, Profiles, Project, State};
use lbox_supervisor::boxes::{BoxDir, Record};

use super::super::scope::Scope;
use crate::context::Context;
use crate::{output, record, start};

#[derive(Debug)]
pub enum Place {
    Settings,
    Profile(String),
    Project,
}

impl Place {
    /// Fails now for what would otherwise fail after the review.
    pub fn new(context: &Context, record: &Record, profile: Option<&str>, project: bool) -> Result<Self> {
        if project {
            config_on_disk(&record.project)?.with_allowlist(&[])?;
            return Ok(Self::Project);
        }
        let Some(name) = profile else { return Ok(Self::Settings) };
        Profiles::personal(&context.dirs).extended(name, &[])?;
        Ok(Self::Profile(name.into()))
    }

    /// Adds the rules, and puts the box in mode `allowlist`. Gives its record as it is then.
    pub fn save(&self, context: &Context, dir: &BoxDir, rules: &[String]) -> Result<Record> {
        let _lock = start::lock(dir)?;
        let mut record = dir.record()?.ok_or_else(|| Report::new("the box has just been removed"))?;
        let scope = Scope { context, folder: Some(record.project.folder.clone()) };
        let settings = scope.settings();
        match self {
            Self::Settings => {
                rules.iter().try_for_each(|rule| settings.add(NetList::AllowPublic, rule).map(drop))?;
                settings.set_mode(NetMode::Allowlist)?;
            }
            Self::Profile(name) => {
                save_in_profile(context, name, rules)?;
                settings.add(NetList::Profiles, name)?;
                settings.set_mode(NetMode::Allowlist)?;
            }
            Self::Project => save_in_project(context, dir, &mut record, rules)?,
        }
        settle_mode(context, &mut record)?;
        dir.save(&record).map(|()| record)
    }
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings => out.write_str("your settings"),
            Self::Profile(name) => write!(out, "your profile {name}"),
            Self::Project => out.write_str("its devcontainer.json"),
        }
    }
}

/// `--net` outranks every file: an old one must go, and a new one overrules a looser mode that the
/// project was granted.
fn settle_mode(context: &Context, record: &mut Record) -> Result<()> {
    record.project.net = None;
    if start::next_plan(context, record)?.network.mode != NetMode::Allowlist {
        record.project.net = Some(NetMode::Allowlist);
    }
    Ok(())
}

fn save_in_profile(context: &Context, name: &str, rules: &[String]) -> Result<()> {
    let profiles = Profiles::personal(&context.dirs);
    let entries: Vec<_> = rules.iter().map(|rule| (NetList::AllowPublic, rule.clone())).collect();
    let (path, text) = (profiles.path(name)?, profiles.extended(name, &entries)?);
    // One that is too large to read again would close the network of every project that uses it.
    if text.len() > Profiles::MAX_SIZE {
        let report = Report::new(format!("the profile {name} would grow too large"));
        return Err(report.or_hint("drop some hosts, or put a wildcard such as *.example.org in their place"));
    }
    path.parent().map_or(Ok(()), Dirs::create_private)?;
    // The file may be a link into the user's dotfiles, and stays one.
    stored::replace(&host_path::real(&path), text.as_bytes())
}

fn config(project: &Project) -> Result<&ConfigFile> {
    project.config.as_ref().ok_or_else(|| {
        Report::new("this box was made without a devcontainer.json")
            .or_hint("leave --project out, or run `lbox init` and `lbox rebuild` first")
    })
}

fn config_on_disk(project: &Project) -> Result<ConfigFile> {
    ConfigFile::read(&config(project)?.path, &project.folder)
}

/// The file and the box's copy get the same edit, each by itself: the box may have written to the file.
fn save_in_project(context: &Context, dir: &BoxDir, record: &mut Record, rules: &[String]) -> Result<()> {
    let copy = config(&record.project)?.with_allowlist(rules)?;
    let file = config_on_disk(&record.project)?.with_allowlist(rules)?;
    record.project.config = Some(copy);
    // First: the mode decides which rules need a grant, and this finds a list that has grown too long.
    settle_mode(context, record)?;
    let project = &record.project;
    file.write(&context.reach().0)?;
    approve(context, dir, project, rules)?;

    let changes = lbox_plan::changes(project, &Project { config: Some(file), ..project.clone() });
    if !changes.is_empty() {
        let list = changes.join("\n- ");
        let report =
            Report::new(format!("the box does not follow the configuration's other changes:\n- {list}"));
        output::advice(&report.or_hint("look them over before you commit; `lbox rebuild` applies them"));
    }
    Ok(())
}

/// The review was the user's answer for public hosts. It did not ask about private networks.
fn approve(context: &Context, dir: &BoxDir, project: &Project, rules: &[String]) -> Result<()> {
    let mut decisions = Decisions::load(&context.dirs, &project.folder)?;
    let survey = lbox_plan::survey(project, None, &context.host(&project.folder)?, &decisions)?;
    let mut reviewed = Vec::new();
    for request in survey.requests.iter().filter(|it| it.state != State::Approved) {
        match &request.grant {
            Grant::PublicHost { rule } if rules.contains(rule) => reviewed.push(request),
            Grant::NetworkRule { rule } if rules.contains(rule) => {
                let report = Report::new(format!(
                    "the project's rule {rule} could open a private network, so a lock does not grant it"
                ));
                output::advice(&report.or_hint(format!(
                    "your own rules still hold; `lbox net allow {rule}` makes it one of them"
                )));
            }
            _ => {}
        }
    }
    decisions.approve(reviewed.iter().copied())?;
    for request in reviewed {
        record::note(dir, &Event::Grant { grant: request.grant.description(), verdict: Verdict::Approved });
    }
    Ok(())
}
