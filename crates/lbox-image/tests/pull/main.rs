//! Whole pulls from servers on loopback. They must run as root, to give files their owners.

#![allow(clippy::unwrap_used)]

mod auth;
mod containment;
mod faults;
mod files;
mod real_registry;
mod store;
mod support;
mod transport;
