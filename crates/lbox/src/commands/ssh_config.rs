//! `lbox ssh-config`.

use clap::Args;
use lbox_base::{Report, Result};
use serde_json::json;

use crate::context::Context;
use crate::output;
use crate::ssh::{self, Include};

/// Print the SSH entry through which ssh and editors reach the box as NAME.lbox
#[derive(Debug, Args)]
pub struct SshConfig {
    /// A name from `lbox ls` [default: this folder's box]
    #[arg(value_parser = super::ssh::box_name)]
    pub name: Option<String>,
    /// Add one line to ~/.ssh/config, which includes the entries of all your boxes
    #[arg(long)]
    install: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl SshConfig {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (dir, record) = context.chosen_box(self.name.as_deref())?;
        let entry = ssh::register(context, &dir, &record)?;
        let include = Include::new(context);
        if self.install {
            include.add(context)?;
        }
        let is_included = include.is_in_place()?;
        if self.json {
            return output::json(&json!({
                "host": entry.host,
                "hostKey": entry.host_key,
                "entry": entry.text,
                "configFile": ssh::config_file(&context.dirs).to_string_lossy(),
                "include": include.line,
                "included": is_included,
            }));
        }
        output::line(&entry.text)?;
        if !is_included {
            let (host, file, line) = (entry.host, include.user_config.display(), &include.line);
            let report = Report::new(format!("`ssh {host}` works once {file} starts with `{line}`"));
            output::advice(&report.or_hint("`lbox ssh-config --install` adds that line"));
        }
        Ok(())
    }
}
