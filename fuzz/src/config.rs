//! `devcontainer.json` and its kin, and the small languages inside it.

#[path = "../../crates/lbox-plan/src/env_file.rs"]
mod env_file;
#[path = "../../crates/lbox-plan/src/error.rs"]
pub mod error;
#[path = "../../crates/lbox-plan/src/run_args.rs"]
mod run_args;
#[path = "../../crates/lbox-plan/src/values.rs"]
mod values;

use std::path::Path;

use devcontainer_schema::{
    Document, Error, FeatureManifest, Label, Variables, decode, expand_remote_env, merge,
};
use lbox_plan::{MaskLists, Patterns};

use crate::input::{assert_inert, parts};

/// A host variable's value, which would change a mount or name another variable if it were read again.
const VALUE: &str = "é,\"${localEnv:BROUGHT_IN}";

/// The same text as a file, as an image's label and as a Feature.
pub fn documents(data: &[u8]) {
    let Some(text) = shown(decode("file", data)) else { return };
    let local_env = &|name: &str, _: &str| {
        // A string may spell any name with escapes.
        assert!(name != "BROUGHT_IN" || text.contains(name) || text.contains("\\u"));
        (name != "UNSET").then(|| VALUE.to_owned())
    };
    let variables = Variables {
        local_workspace_folder: "/p/app",
        git_root: Some("/p"),
        devcontainer_id: "1a",
        local_env,
    };

    let mut entries = Vec::new();
    if let Some(label) = shown(Label::parse("image", &text)) {
        label.warnings().iter().for_each(|warning| assert_inert(warning, "\n"));
        entries = shown(label.resolve(&variables, "/w")).unwrap_or_default();
    }
    if let Some(document) = shown(Document::parse("file", &text)) {
        document.warnings().iter().for_each(|warning| assert_inert(warning, "\n"));
        entries.extend(shown(document.resolve(&variables)).map(|resolved| resolved.config.metadata));
        shown(document.label_entry()).into_iter().for_each(assert_is_label);
    }
    if let Some(feature) = shown(FeatureManifest::parse("file", &text)) {
        assert_is_label(feature.label_entry);
    }
    let merged = merge(entries.into_iter().enumerate());
    if let Ok(expanded) = expand_remote_env(&merged.remote_env, &merged.container_env) {
        assert!(expanded.keys().eq(merged.remote_env.keys()));
    }
}

/// What a build writes into an image's label must be readable at the next start.
fn assert_is_label(entry: serde_json::Map<String, serde_json::Value>) {
    if let Err(error) = Label::parse("image", &serde_json::json!([entry]).to_string()) {
        panic!("{error}");
    }
}

fn shown<T>(result: Result<T, Error>) -> Option<T> {
    result
        .inspect_err(|error| assert_inert(format!("{error}{}", error.hint().unwrap_or_default()), "\n"))
        .ok()
}

/// Parts: `runArgs`, one to a line, and an `--env-file`.
pub fn arguments(data: &[u8]) {
    let [lines, env_file] = parts(data);
    let words: Vec<_> = lines.lines().map(String::from).collect();
    for syntax in [&run_args::RUN, &run_args::BUILD] {
        let Ok(parsed) = run_args::parse(&words, syntax) else { continue };
        parsed.flags.iter().for_each(|flag| any_value(&flag.value));
    }
    for (name, _) in env_file::parse(&env_file, Path::new("file")).unwrap_or_default() {
        assert!(values::variable_name(name).is_ok(), "{name:?}");
    }
}

fn any_value(text: &str) {
    for mount in
        [values::either_mount(text), values::volume(text, "/p:q"), values::tmpfs(text)].iter().flatten()
    {
        assert!(mount.source.as_ref().is_none_or(|source| !source.is_empty()), "{mount:?}");
    }
    assert!(values::ulimit(text).ok().is_none_or(|limit| limit.soft <= limit.hard));
    values::extra_host(text).into_iter().for_each(|(name, _)| assert_inert(name, ""));
    if let Ok(port) = text.parse::<devcontainer_schema::PublishedPort>() {
        assert!(!port.container_ports.is_empty() && !port.container_ports.contains(&0));
    }
}

/// Parts: a `.lboxignore`, what a box has made of it, and a path. No edit uncovers the path unnoticed.
pub fn masks(data: &[u8]) {
    let [old, new, path] = parts(data);
    let path = Path::new(path.trim_start_matches('/'));
    let [old, new] = [old, new].map(|list| MaskLists { hidden: vec![list], read_only: Vec::new() });
    let hides =
        |lists: &MaskLists| Patterns::new(&lists.hidden, &[]).map(|it| it.within(path, false).is_some());
    let loosened = old.loosened_by(&new);
    loosened.iter().for_each(|line| assert_inert(line, ""));
    if loosened.is_empty() && hides(&old) == Ok(true) {
        assert_ne!(hides(&new), Ok(false));
    }
}
