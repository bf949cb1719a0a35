//! Turns a recipe into an image.
//!
//! [`build`] follows each stage through the cache on the host. If a step is missing there, it enters U0 and
//! a process namespace, where a scheduler forks a worker for each step. A step's upper directory is its layer.

mod build;
mod cache;
mod content;
pub mod context;
pub mod copy;
mod failure;
mod files;
mod key;
mod lines;
mod namespace;
mod progress;
pub mod remote;
pub mod run;
mod schedule;
mod state;
mod step;

pub use build::{Build, build, is_cached};
pub use context::Context;
pub use progress::{Heading, Progress};
pub use run::RunSettings;
