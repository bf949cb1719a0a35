//! Turns configuration into a [`Plan`] and the grants it asks for.
//!
//! A start goes through these steps. None of them runs a program or prints.
//!
//! 1. [`image_source`] says which image to fetch.
//! 2. [`survey`] lists the [`Request`]s, and the user's answers go to [`Decisions`]. An answer can
//!    bring up new requests, such as the variables of an env file, so survey until none is undecided.
//! 3. The caller runs [`Survey::initialize`], which may create files that the plan needs.
//! 4. [`build_plan`] says what to build for a new box, and [`plan`] makes the Plan, each from what
//!    was approved.
//! 5. [`Decisions::box_started`] lapses the approval of `initializeCommand`.
//!
//! | Folder | Holds |
//! |---|---|
//! | `project/`, `settings/`, `masks/` | What goes in: the project's files, and the user's own wishes |
//! | `trust/` | What can be asked for, and the user's answers |
//! | `planner/` | The way from those to a Plan. Start reading here. |
//! | `plan/` | What comes out, as plain values |

mod box_path;
mod describe;
mod devices;
mod env_file;
mod error;
mod exposure;
mod host;
mod host_path;
mod limits;
mod masks;
mod plan;
mod planner;
mod profile;
mod project;
mod requirements;
mod resources;
mod run_args;
mod settings;
#[cfg(test)]
mod testing;
mod trust;
mod values;

pub use describe::{Description, describe, display_name, label_entry};
pub use devcontainer_schema::Desktop;
pub use exposure::Exposed;
pub use host::{Host, ImageFacts, ImageHealthCheck, ManagedSecret};
pub use host_path::{create_folder, git_root, passes_through, refuse_planted_link};
pub use limits::Limits;
pub use masks::{FileId, IGNORE_FILE, Mask, MaskLists, MaskedFile, MaskedFiles, Patterns};
pub use plan::*;
pub use planner::{
    ComposeOutline, ImageSource, Planned, Run, ServiceImage, ServiceOutline, Survey, build_outline,
    build_plan, compose_outline, image_source, plan, service_images, survey,
};
pub use profile::{Profile, Profiles};
pub use project::{ConfigFile, Copies, Fingerprint, HOST_IMAGE, Project, changes, move_decisions, starter};
pub use requirements::{Machine, Requirements};
pub use resources::Resources;
pub use settings::{EditorSettings, EngineSettings, NetList, NetworkEditor, NetworkSettings, Settings};
pub use trust::{Answer, BuildInput, Decision, Decisions, Grant, Request, Source, State};
