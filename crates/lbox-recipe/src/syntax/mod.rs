//! From text to instructions. Words stay as written: what their variables hold is not known yet.

mod command;
mod directives;
mod flags;
mod heredoc;
mod instruction;
mod lines;
mod words;

pub use command::{Command, CommandLine};
pub use directives::Directives;
pub use flags::{Flags, boolean};
pub use heredoc::Heredoc;
pub use instruction::Instruction;
pub use lines::Lines;
