//! Carries a box's connections to the user's Wayland compositor and sound servers.
//!
//! ```text
//! program in the box --> lbox's socket --> a relay on the host --> the server that runs now
//! ```
//!
//! A mount of the server's own socket would be dead after a logout, and could not be taken back.

mod context;
mod relay;

pub use context::{SecurityContext, confine};
pub use relay::relay;
