//! lbox-runtime
