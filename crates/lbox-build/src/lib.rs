//! Turns a recipe into an image.
//!
//! [`build`] follows each stage through the cache on the host. If a step is missing there, it enters U0 and
//! a process namespace, where a scheduler forks a worker for each step. A step's upper directory is its layer.
//!
//! `key` says when two steps are the same, `state` how far each stage has come, and `schedule` starts what is
//! due. A worker begins in `step`, and goes on to [`run`] for `RUN`, or to `copy` and `remote` for `COPY` and `ADD`.

mod build;
mod cache;
mod content;
pub mod context;
mod copy;
mod failure;
mod image_files;
mod key;
mod lines;
mod namespace;
mod progress;
mod remote;
pub mod run;
mod schedule;
mod state;
mod step;

pub use build::{Build, build, is_cached};
pub use context::Context;
pub use progress::{Heading, Progress};
pub use run::RunSettings;
