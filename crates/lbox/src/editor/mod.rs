//! Editors: the browser's, whose [`server`] runs in a box, the [`desktop`]'s, and what both get from a project.

pub mod desktop;
mod extensions;
mod machine_settings;
pub mod server;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

/// What to encode of a folder in a URL.
const IN_FOLDER: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
