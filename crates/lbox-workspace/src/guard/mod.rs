//! The git guard.

mod fs;
mod process;

pub use fs::serve;
pub use process::{mount, open_device, run};

pub mod rules;
