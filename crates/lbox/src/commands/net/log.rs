//! `lbox net log`.

use std::cmp::Reverse;

use clap::Args;
use lbox_audit::{Bytes, Seen};
use lbox_base::Result;

use crate::context::Context;
use crate::{output, record};

/// Sum up where the box has connected, and what it was refused
#[derive(Debug, Args)]
pub struct Log {
    /// Print the sums as JSON
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn run(&self, context: &Context) -> Result<()> {
        let mut hosts = record::seen_hosts(&context.nearest_box()?.0)?;
        if self.json {
            return output::json(&hosts);
        }
        if hosts.is_empty() {
            output::step("The box has not connected anywhere yet");
            return Ok(());
        }
        hosts.sort_by_key(|seen| Reverse(seen.last));
        let row = |seen: &Seen| {
            [
                seen.destination().to_string(),
                seen.connections.to_string(),
                seen.refused.to_string(),
                Bytes(seen.sent).to_string(),
                Bytes(seen.received).to_string(),
                humantime::format_rfc3339_seconds(seen.last).to_string(),
            ]
        };
        output::table(["HOST", "CONNECTIONS", "REFUSED", "SENT", "RECEIVED", "LAST"], hosts.iter().map(row))
    }
}
