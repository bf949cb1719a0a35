//! The Docker-compatible shim.

mod program;

pub use program::program;
