//! lbox-image
