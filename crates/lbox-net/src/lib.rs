//! lbox-net
