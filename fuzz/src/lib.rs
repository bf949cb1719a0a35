//! Fuzz targets, which `scripts/fuzz` runs. Each takes any bytes, and panics where a promise is broken.
//!
//! A target's first inputs are in `seeds/NAME`. A line `%%` divides an input that has several parts.
//! A private parser is included by its path, unless it needs too much of its own crate.

// `cargo test --lib` would otherwise build the included files' tests, which belong to their own crates.
#![cfg(not(test))]
#![allow(dead_code, unused_imports, reason = "the included files have more than their parsers")]

mod agent;
mod build;
mod compose;
mod config;
mod docker;
mod door;
mod git;
mod image;
mod input;
mod network;
mod secrets;
mod ssh;
mod terminal;

// What the included files expect at the root of their own crates.
use agent::ask;
use config::error;
use git::{key, wildcard};
use lbox_agent::wire;
use lbox_audit::Event;
use lbox_net::{EditorAddress, Name, Rule};
use lbox_plan::Ulimit;

pub type Target = fn(&[u8]);

pub fn target(name: &str) -> Option<Target> {
    Some(match name {
        // From a box, or from whatever it talks to.
        "agent" => agent::request,
        "audit" => terminal::audit_line,
        "claims" => network::claims,
        "door" => door::request,
        "git-config" => git::config,
        "git-index" => git::index,
        "masks" => config::masks,
        "packet" => network::packet,
        "secret-mask" => secrets::mask,
        "secret-swap" => secrets::swap,
        "sftp" => ssh::sftp,
        "terminal" => terminal::escaping,
        "web-address" => agent::web_address,
        // From a registry.
        "accounts" => image::accounts,
        "manifest" => image::manifest,
        "reference" => image::reference,
        "tar" => image::archive,
        // From a repository.
        "compose" => compose::project,
        "devcontainer" => config::documents,
        "dockerfile" => build::dockerfile,
        "dockerignore" => build::ignore,
        "rule" => network::rule,
        "run-args" => config::arguments,
        // From the user and their programs.
        "docker-shim" => docker::command_line,
        "ssh-files" => ssh::files,
        "wildcard" => git::wildcards,
        _ => return None,
    })
}
