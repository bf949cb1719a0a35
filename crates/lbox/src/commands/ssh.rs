//! `lbox ssh`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use clap::Args;
use lbox_base::{Context as _, Report, Result};

use crate::context::Context;
use crate::{record, ssh, start};

/// Connect to the box with ssh, starting the box if it is stopped
#[derive(Debug, Args)]
pub struct Ssh {
    /// A name from `lbox ls`, with or without ".lbox" [default: this folder's box]
    #[arg(value_parser = box_name)]
    pub name: Option<String>,
    /// Speak SSH on standard input and output, as a ProxyCommand
    #[arg(long, conflicts_with = "command")]
    stdio: bool,
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Ssh {
    pub fn run(&self, context: &Context) -> Result<u8> {
        let (dir, record) = context.chosen_box(self.name.as_deref())?;
        if self.stdio {
            if io::stdout().is_terminal() {
                let report = Report::new("--stdio is for an SSH client, not for a terminal");
                return Err(report.or_hint("leave it out, or see `lbox ssh-config`"));
            }
            return ssh::proxy(context, start::connect(context, (dir, record))?);
        }
        let entry = ssh::register(context, &dir, &record)?;
        if !self.command.is_empty() {
            record::note(&dir, &record::command("ssh", &self.command, None, None));
        }
        let mut client = Command::new("ssh");
        client.env("PATH", context.reach().search_path(&["ssh"])).current_dir("/");
        client.arg("-F").arg(ssh::config_file(&context.dirs)).args(["--", &entry.host]).args(&self.command);
        let failure = Err(client.exec()).context("cannot run ssh");
        failure.map_err(|report| report.or_hint("install OpenSSH's client, or use `lbox shell`"))
    }
}

pub fn box_name(text: &str) -> Result<String, String> {
    let name = text.to_ascii_lowercase();
    Ok(name.strip_suffix(ssh::SUFFIX).unwrap_or(&name).into())
}
