//! Dockerfiles as text, and the recipes or errors that they give.

mod config;
mod copy;
mod errors;
mod properties;
mod run;
mod stages;
mod variables;

use std::path::Path;
use std::time::SystemTime;

use lbox_base::{Report, Result};
use lbox_image::{Config, Image};
use lbox_recipe::{Action, Copy, Dockerfile, Options, Recipe, Run, Stage};

struct Outcome {
    recipe: Recipe,
    warnings: Vec<String>,
    /// The images that were asked for, in order.
    asked: Vec<String>,
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).into()).collect()
}

/// `app` has settings, `onbuild` has triggers, `buidler` is missing and all others are blank.
fn image(name: &str) -> Result<Image> {
    let config = match name {
        "app" => Config {
            user: Some("app".into()),
            env: strings(&["PATH=/bin", "HOME=/home/app"]),
            cmd: strings(&["serve"]),
            working_dir: Some("/srv".into()),
            ..Config::default()
        },
        "onbuild" => Config { on_build: strings(&["ENV A=1", "RUN echo $A"]), ..Config::default() },
        "buidler" => return Err(Report::new("no such image")),
        _ => Config::default(),
    };
    let pulled = SystemTime::UNIX_EPOCH;
    Ok(Image { id: name.into(), references: Vec::new(), layers: Vec::new(), config, size: 0, pulled })
}

fn evaluate(text: &str, options: &Options) -> Result<Outcome> {
    let mut asked = Vec::new();
    let file = Dockerfile::parse(Path::new("dir/Dockerfile"), text)?;
    let (recipe, warnings) = file.recipe(options, &mut |name| {
        asked.push(name.to_owned());
        image(name)
    })?;
    Ok(Outcome { recipe, warnings, asked })
}

fn with_args(args: &[(&str, &str)]) -> Options {
    Options {
        args: args.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        ..Options::default()
    }
}

fn outcome(text: &str, options: &Options) -> Outcome {
    evaluate(text, options).unwrap_or_else(|error| panic!("{text}\n{error}"))
}

fn result(text: &str, options: &Options) -> Stage {
    outcome(text, options).recipe.stages.pop().expect("a stage")
}

/// The stage that `body` makes of the image `app`.
fn stage(body: &str) -> Stage {
    result(&format!("FROM app\n{body}"), &Options::default())
}

fn last_run(mut stage: Stage) -> Run {
    match stage.steps.pop().map(|step| step.action) {
        Some(Action::Run(run)) => run,
        other => panic!("not a RUN: {other:?}"),
    }
}

fn last_copy(mut stage: Stage) -> Copy {
    match stage.steps.pop().map(|step| step.action) {
        Some(Action::Copy(copy)) => copy,
        other => panic!("not a COPY: {other:?}"),
    }
}
