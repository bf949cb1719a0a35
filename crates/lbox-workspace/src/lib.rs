//! What stands between a box and the workspace that it shares with the host.

mod fuse;
pub mod guard;
pub mod masks;
pub mod review;
pub mod watch;
