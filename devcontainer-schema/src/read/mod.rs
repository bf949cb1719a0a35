//! Turns the JSON tree into types.
//!
//! The same code runs twice: without variables to check a file, and with them to resolve it. So the two
//! cannot disagree, and both kinds of error point at a line.

mod config;
mod customizations;
mod feature;
mod field;
mod metadata;
mod mounts;
pub(crate) mod object;
mod ports;

pub(crate) use config::{config, defaults, workspace_folder};
pub(crate) use feature::{feature, label_entries, label_entry_of_file};
pub(crate) use field::{Field, Reader};
pub(crate) use metadata::label;
use object::Object;

type Result<T, E = crate::Error> = std::result::Result<T, E>;
