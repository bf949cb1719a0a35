//! Hidden and read-only paths.
