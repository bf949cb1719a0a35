//! The machine that lbox runs on: its user, and what to do when it lacks something.

pub mod remedy;
mod user;

pub use user::HostUser;
