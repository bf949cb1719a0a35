//! Which configuration a folder has, and how it differs from the one that its box was made with.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use lbox_base::text::one_line;
use lbox_base::{Context, Report, Result};
use lbox_plan::{ConfigFile, NetMode, Project};

use crate::output;

/// A box remembers these, so they need not be given again.
#[derive(Debug, Clone, Default, Args)]
pub struct ProjectFlags {
    /// Use this image instead of the configuration's; `host` is the host's own programs
    #[arg(long, value_name = "REF")]
    pub image: Option<String>,
    /// What the box may reach
    #[arg(long, value_name = "MODE")]
    pub net: Option<Mode>,
    /// Keep the box's changes from the workspace until you `lbox apply` them
    #[arg(long, conflicts_with = "no_review")]
    pub review: bool,
    /// Leave review mode; changes that were not applied are kept aside
    #[arg(long)]
    pub no_review: bool,
    /// Use this devcontainer.json
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Mode {
    /// The public internet, but not the host or its networks
    Open,
    /// What your rules allow; you are asked about any other host
    Ask,
    /// Only what your rules allow
    Allowlist,
    /// Nothing
    None,
}

impl From<Mode> for NetMode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Open => Self::Open,
            Mode::Ask => Self::Ask,
            Mode::Allowlist => Self::Allowlist,
            Mode::None => Self::None,
        }
    }
}

impl ProjectFlags {
    pub fn net(&self) -> Option<NetMode> {
        self.net.map(Into::into)
    }

    /// Whether a box is in review mode, given whether it was before.
    pub fn reviews(&self, before: bool) -> bool {
        self.review || (before && !self.no_review)
    }
}

/// Reads the configuration as it is on disk now. Flags that are not given stay as in `before`.
pub fn read_project(folder: &Path, flags: &ProjectFlags, before: Option<&Project>) -> Result<Project> {
    let earlier = before.and_then(|project| project.config.as_ref()).map(|config| config.path.clone());
    let path = match flags.config.clone().or(earlier.filter(|path| path.symlink_metadata().is_ok())) {
        Some(path) => Some(path),
        None => choose_config(folder)?,
    };
    let project = Project {
        config: path.map(|path| ConfigFile::read(&path, folder)).transpose()?,
        label: before.and_then(|project| project.label.clone()),
        image: flags.image.clone().or_else(|| before?.image.clone()),
        net: flags.net().or_else(|| before?.net),
        review: flags.reviews(before.is_some_and(|before| before.review)),
        ..Project::bare(folder.into())
    };
    project.with_profiles()
}

fn choose_config(folder: &Path) -> Result<Option<PathBuf>> {
    let found = devcontainer_schema::discover(folder);
    let mut files =
        found.with_context(|| format!("cannot look for a configuration in {}", folder.display()))?;
    if files.len() < 2 {
        return Ok(files.pop());
    }
    let name = |file: &Path| one_line(&file.strip_prefix(folder).unwrap_or(file).to_string_lossy());
    let list: String =
        files.iter().zip(1..).map(|(file, number)| format!("\n  {number}. {}", name(file))).collect();
    let undecided = || {
        Report::new(format!("this project has several configurations:{list}"))
            .or_hint("choose one with --config FILE")
    };
    if !output::can_ask() {
        // The specification ranks its two fixed places above the named folders.
        let is_fixed = files[0]
            .parent()
            .is_some_and(|parent| parent == folder || parent == folder.join(".devcontainer"));
        if !is_fixed {
            return Err(undecided());
        }
        output::notice(format!("using {}; choose another configuration with --config", name(&files[0])));
        return Ok(Some(files.remove(0)));
    }
    output::step(format!("This project has several configurations:{list}"));
    let answer = output::ask("Use which? [1]")?;
    let number: usize = if answer.is_empty() { 1 } else { answer.parse().map_err(|_| undecided())? };
    files
        .into_iter()
        .zip(1..)
        .find(|(_, own)| *own == number)
        .map(|(file, _)| Some(file))
        .ok_or_else(undecided)
}

/// Says what has changed since the box was made. Gives the new project if the user wants a rebuild.
pub fn offer_rebuild(made_from: &Project, flags: &ProjectFlags) -> Result<Option<Project>> {
    let now = match read_project(&made_from.folder, flags, Some(made_from)) {
        Ok(now) => now,
        Err(report) if flags.config.is_some() => return Err(report),
        Err(report) => {
            output::notice(format!("{report}\nThe box keeps the configuration that it was made with."));
            return Ok(None);
        }
    };
    let changes: String =
        lbox_plan::changes(made_from, &now).iter().map(|change| format!("\n- {change}")).collect();
    if changes.is_empty() {
        return Ok(None);
    }

    output::notice(format!("the configuration has changed since this box was made:{changes}"));
    let question = "Rebuild now? Only the workspace, named volumes and kept paths survive.";
    if output::can_ask() && output::confirm(question)? {
        return Ok(Some(now));
    }
    let path = |project: &Project| project.config.as_ref().map(|config| config.path.clone());
    if now.image != made_from.image || (flags.config.is_some() && path(&now) != path(made_from)) {
        let report = Report::new("this box was made with another image or configuration");
        return Err(report.or_hint("run `lbox rebuild` with the same flags"));
    }
    output::notice("the box stays as it was made; `lbox rebuild` applies the changes");
    Ok(None)
}

/// A name that is easy to type, and valid as part of a host name.
pub fn box_name(display_name: &str) -> String {
    let words: Vec<_> =
        display_name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-").to_lowercase();
    name.truncate(40);
    if name.is_empty() { "box".into() } else { name.trim_end_matches('-').into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_host_name_labels() {
        for (shown, name) in
            [("Node.js & TypeScript", "node-js-typescript"), ("--x\x1b[2J", "x-2j"), ("日本語", "box")]
        {
            assert_eq!(box_name(shown), name);
        }
    }
}
