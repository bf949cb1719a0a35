//! Namespaces, mounts, libcontainer and the init.
//!
//! Three sets of ids appear throughout. The host's are the real ones. In the outer user namespace,
//! U0, the host user is 0 and an image's id N is N+1. In a box's own user namespace, U1, ids are
//! the image's, and the remote user is the host user.

pub mod container;
pub mod fs;
pub mod host;
pub mod ids;
pub mod init;
mod worker;

pub use worker::Worker;
