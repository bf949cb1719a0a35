//! `lbox net profiles`.

use clap::Args;
use lbox_base::Result;
use lbox_base::text::one_line;
use lbox_plan::Profile;
use serde::Serialize;

use crate::context::Context;
use crate::output;

/// List your profiles and the project's
#[derive(Debug, Args)]
pub struct Profiles {
    /// Print JSON, with the rules
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    owner: &'static str,
    /// Whether the settings name it, or the project's box has a copy.
    is_used: bool,
    #[serde(flatten)]
    profile: Option<Profile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Profiles {
    pub fn run(&self, context: &Context) -> Result<()> {
        let folder = context.project_folder().ok();
        let named = context.settings(folder.as_deref())?.network.profiles;
        let mut all = list(&lbox_plan::Profiles::personal(&context.dirs), "you", &named)?;
        if let Some(folder) = &folder {
            let record = context.box_dir(folder).record()?;
            let copied: Vec<_> = record.into_iter().flat_map(|it| it.project.profiles.into_keys()).collect();
            all.extend(list(&lbox_plan::Profiles::team(folder), "project", &copied)?);
        }
        if self.json {
            return output::json(&all);
        }
        if all.is_empty() {
            output::step("There are no profiles; `lbox net lock --help` says how to make one");
            return Ok(());
        }
        output::table(["NAME", "OWNER", "USED", "ALLOWS", "DENIES", "NOTE"], all.into_iter().map(row))
    }
}

/// One that is used but missing or broken is listed with its error.
fn list(profiles: &lbox_plan::Profiles, owner: &'static str, used: &[String]) -> Result<Vec<Listed>> {
    let mut names = [&profiles.names()?, used].concat();
    names.sort();
    names.dedup();
    let listed = |name: String| {
        let read = profiles.read(&name);
        let error = read.as_ref().err().map(|report| report.message.clone());
        Listed { is_used: used.contains(&name), name, owner, profile: read.ok(), error }
    };
    Ok(names.into_iter().map(listed).collect())
}

fn row(Listed { name, owner, is_used, profile, error }: Listed) -> [String; 6] {
    let [allows, denies, note] = match profile {
        Some(it) => {
            [(it.allow.len() + it.allow_public.len()).to_string(), it.deny.len().to_string(), it.description]
        }
        None => ["-".into(), "-".into(), error.unwrap_or_default()],
    };
    [
        one_line(&name),
        owner.into(),
        if is_used { "yes" } else { "no" }.into(),
        allows,
        denies,
        one_line(&note),
    ]
}
