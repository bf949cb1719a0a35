//! The steps, variables and label that Features add to a recipe.

use std::collections::BTreeMap;
use std::path::PathBuf;

use devcontainer_schema::Label;
use lbox_base::{Report, Result};
use lbox_image::Config;
use lbox_recipe::{Action, DEFAULT_PATH, Mount, Origin, Recipe, Run, Step, Tree, expand};
use serde_json::{Map, Value};

use crate::Resolved;
use crate::error::Error;
use crate::graph::Node;

const WRAPPER: &str = include_str!("../../../hooks/feature-install.sh");
// Not under /tmp, which many Features empty when they are done.
const WRAPPER_PATH: &str = "/.lbox-feature-install";
const FEATURE_PATH: &str = "/.lbox-feature";
/// About what the kernel passes to a program, with what it counts for each variable besides its text.
const MAX_ENV_BYTES: usize = 1 << 20;
const ENV_OVERHEAD: usize = 9;

type Entry = Map<String, Value>;

/// `containerUser` and `remoteUser`, where the configuration sets them. The image decides the rest.
#[derive(Debug, Clone, Copy, Default)]
pub struct Users<'a> {
    pub container: Option<&'a str>,
    pub remote: Option<&'a str>,
}

impl Resolved {
    /// Adds a step for each Feature to the last stage, and writes its label. Gives the contexts that the
    /// steps read, which have no ignore file.
    ///
    /// `own_entry` is the configuration's [`label_entry`](devcontainer_schema::Document::label_entry).
    /// An empty one is left out.
    pub fn add_to(
        &self,
        recipe: &mut Recipe,
        users: Users<'_>,
        own_entry: Entry,
    ) -> Result<BTreeMap<String, PathBuf>> {
        let stage = recipe.stages.last_mut().ok_or_else(|| Report::new("there is nothing to build"))?;
        let mut entries = inherited_entries(&stage.config)?;
        let users = settle_users(users, &entries, &stage.config);
        let mut contexts = BTreeMap::new();
        for node in &self.nodes {
            set_variables(&mut stage.config.env, &node.package.manifest.container_env)
                .map_err(|error| error.during(format!("Feature {}: containerEnv", node.id)))?;
            let mut context = format!("feature:{}", node.id);
            if contexts.get(&context).is_some_and(|root| *root != node.package.root) {
                context += &contexts.len().to_string();
            }
            stage.steps.push(step(node, &context, &users, &stage.config.env));
            contexts.insert(context, node.package.root.clone());

            let mut entry = Entry::from_iter([("id".to_owned(), node.id.as_str().into())]);
            entry.extend(node.package.manifest.label_entry.clone());
            entries.push(entry);
        }
        entries.extend((!own_entry.is_empty()).then_some(own_entry));
        stage.config.labels.insert(Label::KEY.to_owned(), Value::from(entries).to_string());
        Ok(contexts)
    }
}

fn inherited_entries(config: &Config) -> Result<Vec<Entry>, Error> {
    let Some(label) = config.labels.get(Label::KEY) else { return Ok(Vec::new()) };
    Ok(Label::parse("the base image", label)?.entries()?)
}

/// The container's user and the remote user, without their groups.
fn settle_users(users: Users<'_>, entries: &[Entry], config: &Config) -> [String; 2] {
    let is_given = |user: &&str| !user.is_empty();
    let labelled =
        |key: &str| entries.iter().rev().find_map(|entry| entry.get(key)?.as_str().filter(is_given));
    let of_image = config.user.as_deref().filter(is_given).unwrap_or("root");
    let container = users.container.or_else(|| labelled("containerUser")).unwrap_or(of_image);
    let remote = users.remote.or_else(|| labelled("remoteUser")).unwrap_or(container);
    [container, remote].map(|user| user.split_once(':').map_or(user, |(name, _)| name).to_owned())
}

/// Each is set as `ENV NAME="value"` would set it, so `${PATH}` works.
fn set_variables(env: &mut Vec<String>, variables: &[(String, String)]) -> Result<()> {
    let position = |env: &[String], name: &str| {
        env.iter().rposition(|line| line.split_once('=').is_some_and(|(own, _)| own == name))
    };
    if position(env, "PATH").is_none() {
        env.push(format!("PATH={DEFAULT_PATH}"));
    }
    for (name, value) in variables {
        let quoted = format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""));
        let value = expand(&quoted, &|name| Some(env[position(env, name)?][name.len() + 1..].to_owned()))?;
        match position(env, name) {
            Some(index) => env[index] = format!("{name}={value}"),
            None => env.push(format!("{name}={value}")),
        }
        if env.iter().map(|line| line.len() + ENV_OVERHEAD).sum::<usize>() > MAX_ENV_BYTES {
            return Err(Error::EnvTooLarge.into());
        }
    }
    Ok(())
}

fn step(node: &Node, context: &str, users: &[String; 2], env: &[String]) -> Step {
    let manifest = &node.package.manifest;
    let defaults =
        manifest.options.iter().filter_map(|(name, option)| Some((name, option.default.as_ref()?)));
    // As arguments, the values pass through no shell's parser. The last of one name counts.
    let options =
        defaults.chain(&node.options).map(|(name, value)| format!("{}={value}", variable_name(name)));
    let run = Run {
        argv: ["/bin/sh", WRAPPER_PATH]
            .map(String::from)
            .into_iter()
            .chain(users.clone())
            .chain(options)
            .collect(),
        env: env
            .iter()
            .filter_map(|line| line.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        directory: FEATURE_PATH.to_owned(),
        mounts: vec![
            Mount::Script { target: WRAPPER_PATH.to_owned(), text: WRAPPER.to_owned() },
            Mount::Bind {
                from: Tree::Context(context.to_owned()),
                source: format!("/{}", node.package.folder.display()),
                target: FEATURE_PATH.to_owned(),
                writable: true,
            },
        ],
        ..Run::default()
    };
    let version = manifest.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let text = format!("install {}{version}", manifest.id.as_ref().unwrap_or(&node.id));
    Step { origin: Origin { place: node.id.clone(), text }, action: Action::Run(run) }
}

/// The specification's rule: capitals, `_` for every sign, and one `_` for leading digits and signs.
fn variable_name(option: &str) -> String {
    let name = option.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_").to_ascii_uppercase();
    let rest = name.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
    if rest.len() == name.len() && !name.is_empty() { name } else { format!("_{rest}") }
}
