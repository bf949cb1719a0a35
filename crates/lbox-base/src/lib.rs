//! What every part of lbox shares.

mod channel;
mod dirs;
pub mod host_path;
mod report;
pub mod stored;
pub mod text;

pub use channel::Channel;
pub use dirs::Dirs;
pub use report::{Context, Hinted, Report, Result};
