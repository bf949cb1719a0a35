//! Reads Compose files. It does no I/O of its own.

mod load;
pub mod model;
mod node;

use std::path::Path;

use lbox_base::Result;
pub use load::{clean, load, load_tree, parse_env};
pub use model::Model;
pub use node::{Map, Node, Spot, Value};

/// The files and the host's variables. It is asked only for what the Compose files use.
pub trait Reader {
    /// The text of the file at an absolute path, or `None` if there is none.
    fn file(&self, path: &Path) -> Result<Option<String>>;

    /// `PWD` is the folder in which Compose would run: the workspace.
    fn variable(&self, name: &str) -> Option<String>;
}
