//! Real git, `ssh-agent` and `ssh-keygen` against both sides of the crate. Folders stand in for the box.
#![allow(clippy::unwrap_used)]

mod host;
mod refusals;
mod rig;
mod signing;
mod verifying;
