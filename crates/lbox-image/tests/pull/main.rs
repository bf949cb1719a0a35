//! Whole pulls and pushes, with servers on loopback. They must run as root, to give files their owners.

#![allow(clippy::unwrap_used)]

mod artifacts;
mod auth;
mod builds;
mod containment;
mod faults;
mod files;
mod push;
mod real_registry;
mod store;
mod support;
mod transport;
