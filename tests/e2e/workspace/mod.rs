//! The git guard, masks, review mode and `lbox run`.
