//! Hidden and read-only paths: finding them, and noticing when a mask no longer holds.

mod find;
pub(crate) mod index;
mod layers;
mod secrets;
mod sentry;
mod stand_in;
mod stops;
mod veil;

pub use find::{Finder, Found};
pub use layers::{Layers, cover_file};
pub use secrets::visible_secrets;
pub use sentry::Sentry;
pub use stand_in::StandIns;
pub use stops::Stop;
pub use veil::Veil;
