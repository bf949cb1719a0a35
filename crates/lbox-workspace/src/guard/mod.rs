//! The git guard.

mod folder;
mod fs;
pub mod layout;
mod process;
pub mod seed;

pub use folder::Folder;
pub use fs::serve;
pub use process::{mount, open_device, run};

pub mod rules;
