//! `lbox diff`.

use std::env;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;
use lbox_base::Result;
use lbox_base::text::{self, one_line};
use lbox_runtime::ids::Outer;
use lbox_workspace::review::Change;
use lbox_workspace::review::apply::is_unfinished;
use lbox_workspace::review::diff::{Differ, Item, MAX_BYTES, Patch, Reader};
use lbox_workspace::watch::Risks;
use serde_json::{Value, json};

use crate::commits::Pending;
use crate::context::Context;
use crate::review::{self, count};
use crate::{commits, output, start};

const BAR: usize = 30;

/// Show what a box in review mode has changed
#[derive(Debug, Args)]
pub struct Diff {
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// List the files, with how many lines changed in each
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    /// Include the files that git ignores
    #[arg(long)]
    ignored: bool,
    /// List the files as JSON
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (dir, record) = context.nearest_box()?;
        let review = review::of(&dir, &record)?;
        if is_unfinished(&review.folder) {
            // Whoever takes the lock finishes an apply that was cut off.
            start::lock(&dir)?;
        }
        let chosen = review::paths(context, &review, &self.paths)?;
        // The files are worth showing even if the commits cannot be read.
        let pending = commits::open(context, &review).and_then(|commits| Pending::of(&commits));
        let pending = pending.inspect_err(output::advice).unwrap_or_default();
        let risks = Risks::of(&review.workspace, &context.user.home)?;

        // The layer's files may belong to any of the box's ids, and nothing below needs the host.
        Outer::for_current_user(&context.dirs.data)?.enter()?;
        let changes = review.changes()?.into_iter().filter(|change| review::is_chosen(&change.path, &chosen));
        let is_shown = |change: &Change| self.ignored || !change.is_ignored || chosen.contains(&change.path);
        let (shown, aside): (Vec<_>, Vec<_>) = changes.partition(is_shown);
        let differ = Differ::new(&review)?;
        let items = differ.items(&shown);

        if self.json {
            let describe = |item: &Item| Ok(describe(item, &differ.patch(*item, Reader::Person)?, &risks));
            let changes = items.iter().map(describe).collect::<Result<Vec<_>>>()?;
            return output::json(
                &json!({ "changes": changes, "ignored": aside.len(), "branches": pending.branches, "tags": pending.tags }),
            );
        }
        if self.stat { print_stat(&differ, &items) } else { print_patches(&differ, &items) }?;
        tell_risks(&shown, &risks);
        if items.is_empty() {
            output::step("No changes");
        }
        if !aside.is_empty() {
            let files = count(aside.len(), "ignored file");
            output::notice(format!("left {files} aside; --ignored shows them"));
        }
        if let Some(pending) = pending.phrase().filter(|_| chosen.is_empty()) {
            output::notice(format!("the box has {pending}; `lbox apply` brings them out"));
        }
        Ok(())
    }
}

fn name(path: &Path) -> String {
    one_line(&path.to_string_lossy())
}

fn describe(item: &Item, patch: &Patch, risks: &Risks) -> Value {
    let (from, to) = (item.source(), item.change);
    json!({
        "path": to.path.to_string_lossy(),
        "kind": item.renamed_from.map_or(json!(to.kind), |_| json!("renamed")),
        "from": item.renamed_from.map(|_| from.path.to_string_lossy()),
        "old": from.old,
        "new": to.new,
        "insertions": patch.insertions,
        "deletions": patch.deletions,
        "binary": patch.is_binary,
        "ignored": to.is_ignored,
        "hostChanged": item.host_changed(),
        "hostRuns": review::risk(risks, to),
    })
}

fn print_patches(differ: &Differ, items: &[Item]) -> Result<()> {
    let reader = if io::stdout().is_terminal() { Reader::Person } else { Reader::Program };
    let has_color = output::has_color() && env::var_os("TERM").is_some();
    for item in items {
        let patch = differ.patch(*item, reader)?;
        match reader {
            Reader::Person => output::to_stdout(for_terminal(&patch.text, has_color).as_bytes())?,
            Reader::Program => output::to_stdout(&patch.text)?,
        }
        if patch.is_too_large {
            let (path, limit) = (name(&item.change.path), MAX_BYTES >> 20);
            output::notice(format!("{path} is over {limit} MiB, so the patch lacks its content"));
        }
    }
    Ok(())
}

pub(super) fn for_terminal(patch: &[u8], has_color: bool) -> String {
    let (mut shown, mut is_header) = (String::new(), true);
    for line in text::lines(&String::from_utf8_lossy(patch)).lines() {
        is_header = line.starts_with("diff ") || (is_header && !line.starts_with('@'));
        let color = match line.as_bytes().first() {
            _ if is_header => Some(1),
            Some(b'-') => Some(31),
            Some(b'+') => Some(32),
            Some(b'@') => Some(36),
            _ => None,
        };
        shown += &match color.filter(|_| has_color) {
            Some(color) => format!("\x1b[{color}m{line}\x1b[0m\n"),
            None => format!("{line}\n"),
        };
    }
    shown
}

fn print_stat(differ: &Differ, items: &[Item]) -> Result<()> {
    let mut rows = Vec::new();
    for item in items {
        let from = item.renamed_from.map(|(from, _)| format!("{} => ", name(&from.path)));
        let patch = Patch { text: Vec::new(), ..differ.patch(*item, Reader::Person)? };
        rows.push((from.unwrap_or_default() + &name(&item.change.path), item, patch));
    }
    let Some(most) = rows.iter().map(|(.., patch)| patch.insertions + patch.deletions).max() else {
        return Ok(());
    };
    let width = rows.iter().map(|(name, ..)| name.chars().count()).max().unwrap_or(0).min(60);
    let bar = |sign: &str, lines: usize| sign.repeat((lines * BAR).div_ceil(most.max(BAR)));
    let (mut insertions, mut deletions) = (0, 0);
    for (name, item, patch) in &rows {
        (insertions, deletions) = (insertions + patch.insertions, deletions + patch.deletions);
        let [old, new] = [item.source().old, item.change.new].map(|side| side.map_or(0, |side| side.size));
        let amount = if patch.is_binary {
            format!("Bin {old} -> {new} bytes")
        } else {
            let (lines, digits) = (patch.insertions + patch.deletions, most.to_string().len());
            format!("{lines:digits$} {}{}", bar("+", patch.insertions), bar("-", patch.deletions))
        };
        output::line(format!(" {name:width$} | {}", amount.trim_end()))?;
    }
    let (insertions, deletions) = (count(insertions, "insertion"), count(deletions, "deletion"));
    output::line(format!(" {} changed, {insertions}(+), {deletions}(-)", count(rows.len(), "file")))
}

/// Comes last, where a long diff cannot scroll it away.
fn tell_risks(changes: &[Change], risks: &Risks) {
    for change in changes {
        let path = name(&change.path);
        if let Some(why) = review::risk(risks, change) {
            output::notice(format!("the host may run {path}: {why}"));
        }
        if change.host_changed {
            output::notice(format!(
                "{path} has changed on the host too, so `lbox apply` takes it only with --overwrite"
            ));
        }
    }
}
