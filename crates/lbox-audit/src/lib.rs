//! A box's record of what it asked for, ran and reached: versioned JSON lines, bounded on disk.
//!
//! The caller names one path, where the box cannot reach it. Each class of event has its own file
//! beside that path and is rotated alone, so what a box can cause at will never pushes out an answer.
//! `docs/audit.md` lists the files.
//!
//! Start with [`Event`], which [`append`] writes and [`read`] gives back. A gateway can write no file, so it
//! sends its events to [`serve_gateway`].

mod batch;
mod entry;
mod event;
mod files;
mod kind;
mod reader;
mod rules;
mod seen;
mod signing;
mod traffic;
mod words;

pub use batch::{Batch, serve_gateway};
pub use entry::{Entry, Unreadable, VERSION};
pub use event::{Event, FileChange, RuleList, Verdict};
pub use files::append;
pub use kind::Kind;
pub use reader::{Reader, read};
pub use rules::Rules;
pub use seen::{Seen, Summary};
pub use signing::{Answer, Purpose, Request};
pub use traffic::{Bytes, Destination, Source, Transport};
