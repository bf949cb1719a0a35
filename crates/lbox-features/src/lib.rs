//! Dev Container Features: finding them, ordering them, and the steps that install them.
//!
//! All of it runs on the host, as the user. [`resolve`] gives what [`Resolved::add_to`] puts in a recipe.

mod beneath;
mod cache;
mod collation;
mod error;
mod fetch;
mod graph;
mod id;
mod install;
mod lock;
mod notices;
mod order;
mod package;
mod resolve;

pub use cache::CACHE_FOLDER;
/// Public only for the fuzz targets.
#[doc(hidden)]
pub use id::Location;
pub use install::Users;
pub use lock::LockMode;
pub use resolve::{Request, Resolved, resolve};

/// Each is a layer, and overlayfs stacks only so many.
const MAX_FEATURES: usize = 200;
