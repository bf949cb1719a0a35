//! lbox-tools
