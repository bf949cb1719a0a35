//! Compose projects: the named service becomes the box, and the others its siblings.
//!
//! [`Stack`] is the loaded project, and the only way to its variables and env files. `Wishes::stack` has
//! it. The siblings' images are in `ImageFacts::services`.

mod guards;
mod images;
mod member;
mod outline;
pub(super) mod own;
mod reader;
mod siblings;
mod stack;
mod stations;
mod terms;
mod volumes;

pub use self::images::{ServiceImage, service_images};
pub(super) use self::images::{ask_for_builds, build_terms};
pub use self::outline::{ComposeOutline, ServiceOutline, compose_outline};
pub(super) use self::siblings::{command, compose};
pub(super) use self::stack::Stack;
pub(super) use self::terms::options;
