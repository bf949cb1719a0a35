//! lbox-supervisor
