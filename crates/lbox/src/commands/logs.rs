//! `lbox logs`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use clap::Args;
use lbox_base::{Context as _, Result, text};
use serde_json::json;

use crate::context::Context;
use crate::output;

/// Show what the box, its editor and its network have logged
#[derive(Debug, Args)]
pub struct Logs {
    /// A name from `lbox ls` [default: this folder's box]
    pub name: Option<String>,
    /// Show the output of this Compose service
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Go on until the box stops
    #[arg(short, long)]
    follow: bool,
    /// Print one JSON object for each line
    #[arg(long)]
    json: bool,
}

impl Logs {
    pub fn run(&self, context: &Context) -> Result<()> {
        let (dir, record) = context.chosen_box(self.name.as_deref())?;
        let sibling = record.sibling(self.service.as_deref())?;
        let [old, current] = sibling.map_or_else(|| dir.logs(), |service| dir.service_logs(service));
        if old.exists() {
            self.print_new(&mut open(&old)?)?;
        }
        let mut log = open(&current)?;
        loop {
            let goes_on = self.follow && dir.has_supervisor();
            let inode = |file: std::io::Result<fs::Metadata>| file.map(|file| file.ino()).ok();
            let was_replaced =
                inode(fs::metadata(&current)).is_some_and(|now| Some(now) != inode(log.get_ref().metadata()));
            self.print_new(&mut log)?;
            if was_replaced {
                log = open(&current)?;
            } else if goes_on {
                thread::sleep(Duration::from_millis(200));
            } else {
                return Ok(());
            }
        }
    }

    fn print_new(&self, log: &mut BufReader<File>) -> Result<()> {
        for line in log.split(b'\n') {
            let line = line.context("cannot read the log")?;
            let line = String::from_utf8_lossy(&line);
            if self.json {
                let (time, rest) = line.split_once(' ').unwrap_or_default();
                let (source, message) = rest.split_once(": ").unwrap_or_default();
                output::line(text::json(
                    &json!({ "time": time, "source": source, "text": message }).to_string(),
                ))?;
            } else {
                output::line(line)?;
            }
        }
        Ok(())
    }
}

fn open(path: &Path) -> Result<BufReader<File>> {
    File::open(path).map(BufReader::new).with_context(|| format!("cannot read {}", path.display()))
}
