//! Checks against the real `ssh-keygen` and `ssh-agent`.
#![cfg(test)]

mod agent;
mod attachments;
mod files;
mod known_hosts;
mod own;
mod rig;
