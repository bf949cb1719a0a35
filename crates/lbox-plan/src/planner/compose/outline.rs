//! The services as `lbox config` shows them.

use lbox_base::Result;
use lbox_base::text::one_line;
use lbox_compose::model::Service;
use serde::Serialize;

use super::Stack;
use crate::planner::image::ungranted;
use crate::planner::ledger::{Ledger, Phase};
use crate::{Decisions, Host, Project};

#[derive(Debug, Clone, Default, Serialize)]
pub struct ComposeOutline {
    /// Those that run, the dev container first. Empty while the files cannot be read.
    pub services: Vec<ServiceOutline>,
    /// Safe to print.
    #[serde(skip)]
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceOutline {
    pub name: String,
    pub image: Option<String>,
    pub build_context: Option<String>,
    pub depends_on: Vec<String>,
}

/// `None` without Compose. A broken file is an error, but one that is absent or not granted is a notice.
pub fn compose_outline(project: &Project, host: &Host) -> Result<Option<ComposeOutline>> {
    let file = project.parse()?.resolve(&|name, property| ungranted(name, property, host))?;
    if !project.uses_compose(&file.config) {
        return Ok(None);
    }
    let decisions = Decisions::load(&host.dirs, &project.folder)?;
    let ledger = Ledger::new(host, &decisions, Phase::Survey);
    let unread = |why: &str| ComposeOutline {
        notices: vec![one_line(&format!("the Compose services are not shown: {why}"))],
        ..ComposeOutline::default()
    };
    Ok(Some(match Stack::load(project, &ledger) {
        Ok(Some(stack)) => {
            stack.notices().iter().for_each(|notice| ledger.notice(notice));
            ComposeOutline {
                services: stack.services().map(outline).collect(),
                notices: ledger.close()?.notices,
            }
        }
        Ok(None) => unread("their files wait for a grant, or for initializeCommand"),
        Err(report) if project.compose_files.found().is_empty() => unread(&report.message),
        Err(report) => return Err(report),
    }))
}

fn outline(service: &Service) -> ServiceOutline {
    ServiceOutline {
        name: service.name.clone(),
        image: service.image.clone(),
        build_context: service.build.as_ref().map(|build| build.context.clone()),
        depends_on: service.depends_on.keys().cloned().collect(),
    }
}
