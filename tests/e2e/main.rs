//! The real binary against real boxes. Run as root, after `scripts/test` has set the machine up once.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod rig;

mod editor;
