//! The real binary against real boxes. Run as root, after `scripts/test` has set the machine up once.
#![allow(clippy::unwrap_used, clippy::print_stderr, reason = "this is how a test fails, and says why")]

mod rig;

mod editor;
