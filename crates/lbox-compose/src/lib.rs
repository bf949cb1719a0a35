//! Reads Compose files. It does no I/O of its own.
