//! Turns configuration into a [`Plan`] and the grants it asks for.

mod plan;

pub use plan::*;
