//! Compose projects: the named service becomes the box, and the others its siblings.
//!
//! [`Stack`] is the loaded project, and the only way to its variables and env files. `Wishes::stack` has
//! it. The siblings' images are in `ImageFacts::services`.

pub(super) mod own;
mod reader;
mod stack;

pub(super) use self::stack::{Stack, may_yet_be_written};
