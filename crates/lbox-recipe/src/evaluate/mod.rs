//! From instructions to a recipe. A stage is evaluated when first needed, so the others ask for no image.

mod arguments;
mod config;
mod copy;
mod mount;
mod path;
mod platform;
mod remote;
mod run;
mod scope;
mod stage;
mod trees;

use std::collections::{BTreeMap, BTreeSet};

use lbox_base::{Report, Result};
use lbox_image::Image;

use crate::error::{quoted, unknown};
use crate::expand::Budget;
use crate::syntax::Instruction;
use crate::{Dockerfile, Options, Recipe, Stage};
pub use scope::DEFAULT_PATH;
use scope::Scope;

type Variables = BTreeMap<String, String>;

struct Evaluator<'a> {
    file: &'a Dockerfile,
    options: &'a Options,
    find_image: &'a mut dyn FnMut(&str) -> Result<Image>,
    budget: &'a Budget,
    /// The arguments that `FROM` sees.
    globals: Variables,
    /// Every name that an evaluated `ARG` has declared, those of triggers included.
    declared: BTreeSet<String>,
    images: BTreeMap<String, Image>,
    stages: Vec<Stage>,
    /// For each of `stages`, the variables that a stage built on it inherits.
    variables: Vec<Variables>,
    /// From a stage's index in the file to its index in `stages`.
    evaluated: BTreeMap<usize, usize>,
    /// How many stages are under way, each waiting for the next.
    depth: usize,
    /// Set by the innermost instruction that fails, so that those which needed its stage add no place.
    error_has_place: bool,
}

pub fn recipe(
    file: &Dockerfile,
    options: &Options,
    find_image: &mut dyn FnMut(&str) -> Result<Image>,
) -> Result<(Recipe, Vec<String>)> {
    platform::check(options.platform.as_deref().unwrap_or_default())?;
    let target = target(file, options)?;
    let mut evaluator = Evaluator {
        file,
        options,
        find_image,
        budget: &Budget::default(),
        globals: Variables::new(),
        declared: BTreeSet::new(),
        images: BTreeMap::new(),
        stages: Vec::new(),
        variables: Vec::new(),
        evaluated: BTreeMap::new(),
        depth: 0,
        error_has_place: false,
    };
    evaluator.declare_globals(target)?;
    let result = evaluator.stage(target)?;
    evaluator.stages[result].config.labels.extend(options.labels.clone());

    let mut warnings = evaluator.unused_arguments();
    warnings.extend(file.directives.foreign_syntax().map(|syntax| {
        format!("{}: the syntax {} is ignored: lbox reads Docker's own", file.path.display(), quoted(syntax))
    }));
    Ok((Recipe { stages: evaluator.stages }, warnings))
}

fn target(file: &Dockerfile, options: &Options) -> Result<usize> {
    let Some(name) = options.target.as_deref().filter(|name| !name.is_empty()) else {
        return Ok(file.stages.len() - 1);
    };
    trees::stage_named(&file.stages, name).ok_or_else(|| {
        let names: Vec<_> = file.stages.iter().filter_map(|stage| stage.name.as_deref()).collect();
        unknown("target stage", name, &names).during(file.path.display())
    })
}

impl Evaluator<'_> {
    fn locate(&mut self, instruction: &Instruction, error: Report) -> Report {
        if std::mem::replace(&mut self.error_has_place, true) {
            return error;
        }
        self.file.locate(instruction.span.clone(), error)
    }
}
