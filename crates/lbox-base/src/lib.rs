//! What every part of lbox shares.

mod channel;
mod dirs;
pub mod host_path;
pub mod in_use;
mod moved;
mod report;
pub mod stored;
pub mod text;

pub use channel::Channel;
pub use dirs::Dirs;
pub use moved::Move;
pub use report::{Context, Hinted, Report, Result};
