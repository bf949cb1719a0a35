//! devcontainer-schema
