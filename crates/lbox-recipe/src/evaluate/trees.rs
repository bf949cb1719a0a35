//! What the name after `FROM` or `from=` stands for: a named context, a stage or an image, in that order.

use lbox_base::{Report, Result};
use lbox_image::Reference;

use super::{Evaluator, Scope};
use crate::dockerfile::WrittenStage;
use crate::error::{fault, quoted};
use crate::{NamedContext, Tree};

pub fn stage_named(stages: &[WrittenStage], name: &str) -> Option<usize> {
    stages.iter().rposition(|stage| stage.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name)))
}

impl Evaluator<'_> {
    /// What stage number `index` finds under `name`. `None` is `scratch`.
    pub(super) fn tree(&mut self, name: &str, index: usize) -> Result<Option<Tree>> {
        if let Some(earlier) = stage_named(&self.file.stages[..index], name) {
            return Ok(Some(Tree::Stage(self.stage(earlier)?)));
        }
        if let Some(tree) = self.named_context(name)? {
            return Ok(Some(tree));
        }
        if name == "scratch" { Ok(None) } else { self.image(name).map(Some) }
    }

    /// The tree that `COPY --from` or a mount's `from` names. `None` is `scratch`.
    pub(super) fn source_tree(&mut self, name: &str, scope: &Scope) -> Result<Option<Tree>> {
        let (earlier, later) = self.file.stages.split_at(scope.index);
        let is_later = match name.parse::<usize>() {
            Ok(number) if number < scope.index => return Ok(Some(Tree::Stage(self.stage(number)?))),
            Ok(_) => true,
            Err(_) => stage_named(earlier, name).is_none() && stage_named(later, name).is_some(),
        };
        if is_later && !self.options.contexts.contains_key(name) {
            let message = format!("{} is not a stage above this one", quoted(name));
            return Err(fault(message, "a stage can read only from those that come before it"));
        }
        self.tree(name, scope.index)
    }

    pub(super) fn named_context(&mut self, name: &str) -> Result<Option<Tree>> {
        let contexts = &self.options.contexts;
        let reference = name.parse::<Reference>().ok();
        let same_image =
            || contexts.iter().find(|(key, _)| reference.is_some() && key.parse().ok() == reference);
        match contexts.get_key_value(name).or_else(same_image) {
            Some((key, NamedContext::Folder)) => Ok(Some(Tree::Context(key.clone()))),
            Some((_, NamedContext::Image(image))) => self.image(image).map(Some),
            None => Ok(None),
        }
    }

    fn image(&mut self, name: &str) -> Result<Tree> {
        let image = match self.images.get(name) {
            Some(image) => image.clone(),
            None => (self.find_image)(name).map_err(|error| self.suggest_stage(name, error))?,
        };
        self.count(&image)?;
        self.images.insert(name.into(), image.clone());
        Ok(Tree::Image(Box::new(image)))
    }

    /// A misspelt stage is taken for an image, which is then not found.
    fn suggest_stage(&self, name: &str, error: Report) -> Report {
        let stages: Vec<_> = self.file.stages.iter().filter_map(|stage| stage.name.as_deref()).collect();
        match devcontainer_schema::likely_name(name, &stages).filter(|likely| *likely != name) {
            Some(likely) => Report { hint: Some(format!("did you mean the stage `{likely}`?")), ..error },
            None => error,
        }
    }
}
