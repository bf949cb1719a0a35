//! Dockerfiles and `.dockerignore`.

#[path = "../../crates/lbox-build/src/copy/mode.rs"]
mod mode;
#[path = "../../crates/lbox-build/src/context/pattern.rs"]
mod pattern;

use std::path::Path;
use std::time::UNIX_EPOCH;

use lbox_image::{Config, Image};
use lbox_recipe::{Action, Dockerfile, Options, Tree};
use mode::ModeChange;
use pattern::Patterns;

use crate::input::{assert_inert, parts};

/// Parts: a Dockerfile, and the `ONBUILD` lines of every image that it names.
pub fn dockerfile(data: &[u8]) {
    let [text, triggers] = parts(data);
    let config = Config { on_build: triggers.lines().map(Into::into).collect(), ..Config::default() };
    let image = Image {
        id: "1".into(),
        references: Vec::new(),
        layers: Vec::new(),
        config,
        size: 0,
        pulled: UNIX_EPOCH,
    };
    let file = Dockerfile::parse(Path::new("Dockerfile"), &text);
    let recipe = match file.and_then(|file| file.recipe(&Options::default(), &mut |_| Ok(image.clone()))) {
        Ok((recipe, _)) => recipe,
        Err(report) => return assert_inert(report.message + &report.hint.unwrap_or_default(), "\n"),
    };
    for (place, stage) in recipe.stages.iter().enumerate() {
        let is_ready = |tree: &Tree| !matches!(tree, Tree::Stage(needed) if *needed >= place);
        assert!(stage.base.iter().all(is_ready));
        for step in &stage.steps {
            let Action::Copy(copy) = &step.action else { continue };
            assert!(is_ready(&copy.from));
            assert!(
                copy.destination.starts_with('/') && !copy.destination.split('/').any(|name| name == "..")
            );
            if let Some(Ok(change)) = copy.mode.as_deref().map(ModeChange::parse) {
                assert!(change.apply(0o100_644, false) <= 0o7777);
            }
        }
    }
}

/// Parts: patterns, one to a line, and a path. A walk that stops at a folder would find no other answer below.
pub fn ignore(data: &[u8]) {
    let [lines, path] = parts(data);
    let Ok(patterns) = Patterns::new(lines.lines()) else { return };
    let path = pattern::clean(&path);
    let answer = patterns.at(path.as_ref()).matches();
    for folder in Path::new(&path).ancestors().take(8).map(|folder| patterns.at(folder)) {
        assert!(!folder.is_settled() || folder.matches() == answer);
    }
    if !path.is_empty() && !path.contains(['*', '?', '[', '\\']) {
        assert!(Patterns::glob(&path).is_ok_and(|glob| glob.at(path.as_ref()).matches()));
    }
}
