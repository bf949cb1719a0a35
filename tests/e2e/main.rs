//! The real binary against real boxes. Run as root, after `scripts/test` has set the machine up once.
#![allow(clippy::unwrap_used, clippy::print_stderr, reason = "this is how a test fails, and says why")]

mod rig;

mod agent;
mod build;
mod commands;
mod compose;
mod config;
mod containment;
mod desktop_editors;
mod desktop_programs;
mod disk;
mod docker;
mod doctor;
mod editor;
mod egress;
mod engine;
mod exec;
mod faults;
mod features;
mod grants;
mod hosts;
mod identity;
mod images;
mod lifecycle;
mod limits;
mod mounts;
mod network;
mod package;
mod planted;
mod ports;
mod properties;
mod rebuild;
mod run_args;
mod settings;
mod ssh;
mod workspace;
