//! The broker against OpenSSH's own programs. The test of logins needs root, for its namespaces.

#![allow(clippy::unwrap_used)]

mod console;
mod dialogs;
mod lifetime;
mod login;
mod rig;
mod signing;
