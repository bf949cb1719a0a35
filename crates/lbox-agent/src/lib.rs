//! The SSH broker, and how it asks the user.

pub mod in_box;
pub mod wire;
