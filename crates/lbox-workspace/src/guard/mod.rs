//! The git guard.
