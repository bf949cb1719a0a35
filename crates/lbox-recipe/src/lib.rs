//! Dockerfiles, and the [`Recipe`]s that they become. It does no I/O.

mod recipe;

pub use recipe::*;
