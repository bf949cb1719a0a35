//! The crate, through its public API.

mod discover;
mod lbox;
mod merge;
mod messages;
mod mounts;
mod properties;
mod reading;
mod variables;

use devcontainer_schema::{Config, Document, Error, Label, Metadata, Resolved, Variables};
use serde_json::{Value, json};

const VARIABLES: Variables<'static> = Variables {
    local_workspace_folder: "/home/me/app",
    git_root: None,
    devcontainer_id: "id7",
    local_env: &|name, _| (name == "HOME").then(|| "/home/me".to_owned()),
};

fn parse(text: &str) -> Result<Document, Error> {
    Document::parse("devcontainer.json", text)
}

/// A file with an image and these properties.
fn with_image(mut properties: Value) -> String {
    properties["image"] = json!("base");
    properties.to_string()
}

fn resolve(text: &str, variables: &Variables<'_>) -> Resolved {
    parse(text).and_then(|document| document.resolve(variables)).expect("a valid file")
}

fn config(properties: Value) -> Config {
    resolve(&with_image(properties), &VARIABLES).config
}

fn label(entries: &Value) -> Vec<Metadata> {
    let label = Label::parse("base", &entries.to_string());
    label.and_then(|label| label.resolve(&VARIABLES, "/src")).expect("a valid label")
}
