//! The git guard.

mod folder;
mod fs;
pub mod layout;
mod process;
pub mod seed;

pub use folder::Folder;
pub use fs::serve;
pub use process::{mount, run};

pub use crate::fuse::open_device;

pub mod rules;
