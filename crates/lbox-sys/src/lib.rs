//! lbox-sys
