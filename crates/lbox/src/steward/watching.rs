//! The thread that watches the workspace for as long as the box runs.

use std::io::{self, PipeWriter};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use lbox_base::{Context, Result};
use lbox_workspace::watch::{self, Order};

use crate::output;

pub struct Watching {
    running: PipeWriter,
    thread: JoinHandle<()>,
}

impl Watching {
    pub fn start((order, audit): (Order, PathBuf)) -> Result<Self> {
        let (stopped, running) = io::pipe().context("cannot make a pipe")?;
        let work = move || watch::run(order, &audit, stopped.as_fd()).unwrap_or_else(|it| output::error(&it));
        Ok(Self { running, thread: thread::Builder::new().spawn(work).context("cannot start a thread")? })
    }

    /// Waits for the last comparison.
    pub fn finish(self) {
        drop(self.running);
        let _ = self.thread.join();
    }
}
