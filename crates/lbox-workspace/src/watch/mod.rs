//! Files that the host runs by itself.
