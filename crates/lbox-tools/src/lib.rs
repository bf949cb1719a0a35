//! Finds the programs that lbox brings into a box, with the libraries they need.
//!
//! A tool comes from the host or from its makers' image, and must run in any other image, even one
//! with another C library or none. So its programs are copied into a bundle, together with their
//! dynamic loader and libraries, and the bundle is mounted read-only.
//!
//! Start with [`Editor::locate`] for the editor, and with [`Shelf`] for Podman and the container clients.

mod bundle;
mod editor;
mod engine;
mod error;
mod libraries;
mod object;
mod root;

pub use bundle::BUCKET;
pub use editor::{EDITOR_IMAGE, EDITOR_MOUNT, EDITOR_RUNTIME_MOUNT, Editor, Flavor};
pub use engine::{DOCKER_IMAGE, PODMAN_IMAGE, Podman, Shelf};
pub use error::Error;
