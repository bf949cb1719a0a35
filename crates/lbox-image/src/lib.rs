//! Registries, the image store and unpacking.
//!
//! A pull has two halves. [`Source::prepare`] reads settings and runs credential helpers, so it
//! belongs in the host's namespace, and starts no thread. [`pull`] gives files their owners, so it
//! belongs in the user namespace where id 0 is the host user and ids 1 to 65536 are subordinate.
//! Reading the [`Store`] works in both.

mod artifact;
mod cache;
mod config;
mod digest;
mod error;
mod layer;
mod manifest;
mod parallel;
mod pull;
mod push;
mod reference;
mod registry;
mod source;
mod store;
mod stream;
mod unpack;

pub use artifact::{Artifact, artifact, download};
pub use cache::import_cache;
pub use config::{Config, Healthcheck};
pub use digest::Digest;
pub use pull::{Progress, pull};
pub use push::push;
pub use reference::{InvalidReference, Reference};
pub use registry::Guard;
pub use source::{Environment, Registries, Source};
pub use store::{Builds, BuiltLayer, BuiltStep, Draft, Image, Store, Unused, Wanted};
pub use stream::stream;
pub use unpack::{Owners, unpack_archive};
// For the fuzz targets.
#[doc(hidden)]
pub use {manifest::ArtifactManifest, manifest::Document, registry::Challenge};
