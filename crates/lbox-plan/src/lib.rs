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

mod box_path;
mod build_plan;
mod compose;
mod copies;
mod describe;
mod devices;
mod env_file;
mod error;
mod exposure;
mod fingerprint;
mod host;
mod host_path;
mod limits;
mod masks;
mod moved;
mod plan;
mod planner;
mod profile;
mod project;
mod project_edit;
mod requirements;
mod resources;
mod run_args;
mod settings;
mod starter;
#[cfg(test)]
mod testing;
mod trust;
mod values;

pub use build_plan::*;
pub use compose::*;
pub use copies::Copies;
pub use describe::{Description, describe, display_name, label_entry};
pub use devcontainer_schema::Desktop;
pub use exposure::Exposed;
pub use fingerprint::Fingerprint;
pub use host::{Host, ImageFacts, ImageHealthCheck, ManagedSecret};
pub use host_path::{create_folder, git_root, passes_through, refuse_planted_link};
pub use limits::Limits;
pub use masks::{FileId, IGNORE_FILE, Mask, MaskLists, MaskedFile, MaskedFiles, Patterns};
pub use moved::move_decisions;
pub use plan::*;
pub use planner::{
    ComposeOutline, ImageSource, Planned, Run, ServiceImage, ServiceOutline, Survey, build_outline,
    build_plan, compose_outline, image_source, plan, service_images, survey,
};
pub use profile::{Profile, Profiles};
pub use project::{ConfigFile, HOST_IMAGE, Project, changes};
pub use requirements::{Machine, Requirements};
pub use resources::Resources;
pub use settings::{EditorSettings, EngineSettings, NetList, NetworkEditor, NetworkSettings, Settings};
pub use starter::starter;
pub use trust::{Answer, BuildInput, Decision, Decisions, Grant, Request, Source, State};
