//! `lbox gc`.

use clap::Args;
use indicatif::HumanBytes;
use lbox_base::text::one_line;
use lbox_base::{Report, Result};
use serde_json::json;

use crate::context::Context;
use crate::gc::{self, Advice, Options, Outcome};
use crate::output;

/// Free the disk of images, layers and caches that no box uses
///
/// It is safe beside running boxes, pulls and builds. It never deletes a box, a volume, a home, a key, a
/// secret, an approval or work that was not applied.
#[derive(Debug, Args)]
pub struct Gc {
    /// Only say what would go
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Also free named builds, every cache mount, and the images of tools that no running box needs
    #[arg(short, long)]
    all: bool,
    /// Wait for pulls, builds and starts to end, rather than keep all images
    #[arg(long)]
    wait: bool,
    /// Print what went as JSON
    #[arg(long)]
    json: bool,
}

impl Gc {
    pub fn run(&self, context: &Context) -> Result<()> {
        let outcome =
            gc::collect(context, Options { dry_run: self.dry_run, all: self.all, wait: self.wait })?;
        outcome.skipped.iter().for_each(output::advice);
        if self.json {
            output::json(&json!({
                "dryRun": self.dry_run,
                "size": outcome.freed.size(),
                "freed": outcome.freed,
                "images": outcome.images,
                "skipped": outcome.skipped.iter().map(Report::to_string).collect::<Vec<_>>(),
                "kept": outcome.advice,
            }))?;
        } else {
            self.show(&outcome)?;
        }
        let Some((last, others)) = outcome.failures.split_last() else { return Ok(()) };
        others.iter().for_each(output::error);
        Err(last.clone().or_hint("check that it is yours and not in use, and run `lbox gc` again"))
    }

    fn show(&self, Outcome { freed, images, advice, .. }: &Outcome) -> Result<()> {
        let (removed, total) =
            if self.dry_run { ("Would remove", "Would free") } else { ("Removed", "Freed") };
        images
            .iter()
            .try_for_each(|image| output::line(format!("{removed} the image {}", one_line(image))))?;
        if freed.0.is_empty() {
            output::line("Nothing to free")?;
        } else {
            let rows = freed.0.iter().map(|(kind, amount)| {
                [kind.words().into(), amount.count.to_string(), HumanBytes(amount.size).to_string()]
            });
            output::table(["KIND", "COUNT", "SIZE"], rows)?;
            output::line(format!("{total} {}", HumanBytes(freed.size())))?;
        }
        for Advice { what, size, command } in advice {
            let size = size.map(|size| format!(" ({})", HumanBytes(size))).unwrap_or_default();
            output::notice(one_line(&format!("kept {what}{size}; `{command}` deletes that")));
        }
        Ok(())
    }
}
