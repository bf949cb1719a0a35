//! Dockerfiles, and the [`Recipe`]s that they become. It does no I/O.
//!
//! [`Dockerfile::parse`] checks the syntax of the whole file. [`Dockerfile::recipe`] then evaluates
//! the stages that the target needs. All input is untrusted, so the size of both is bounded.

mod dockerfile;
mod error;
mod evaluate;
mod expand;
mod pattern;
mod recipe;
mod syntax;

pub use dockerfile::{Dockerfile, NamedContext, Options};
pub use evaluate::DEFAULT_PATH;
pub use expand::expand;
pub use recipe::*;

/// The most bytes that a Dockerfile may have.
pub const MAX_BYTES: usize = 1 << 20;
/// The most stages that a Dockerfile may have.
pub const MAX_STAGES: usize = 1000;
/// The most stages in a row that each need the one before.
pub const MAX_CHAIN: usize = 100;
/// The most bytes that variables may add to a recipe, counting the environment of each step.
pub const MAX_EXPANDED_BYTES: usize = 32 << 20;
