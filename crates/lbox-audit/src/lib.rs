//! A box's record of what was asked and answered: versioned JSON lines, bounded on disk.
//!
//! The caller names one path, where the box cannot reach it. Each class of event has its own file
//! beside that path and is rotated alone, so what a box can cause at will never pushes out an answer.
//!
//! ```text
//! audit.jsonl             what the user allowed, denied or muted
//! audit.jsonl.unanswered  prompts that were shown and came to nothing
//! audit.jsonl.covered     what an earlier approval covered
//! audit.jsonl.routine     requests, refusals without a prompt, listings and refused messages
//! *.old                   the previous file of each class
//! ```

mod entry;
mod event;
mod files;

pub use entry::{Entry, Unreadable, VERSION};
pub use event::{Answer, Event, Purpose, Request};
pub use files::{append, read};
