//! What a build says while it runs.

use lbox_recipe::{Origin, Recipe};

/// A step, as the user knows it. All of its text is untrusted.
#[derive(Debug, Clone, Copy)]
pub struct Heading<'a> {
    /// Counts from 1, through all stages.
    pub number: usize,
    pub total: usize,
    /// The stage's name, if it has one and is not the only stage.
    pub stage: Option<&'a str>,
    pub origin: &'a Origin,
}

/// It hears nothing of cached steps. The calls come from a forked child, which must keep to one thread.
/// The steps of independent stages overlap.
pub trait Progress {
    /// Before the first step.
    fn notice(&mut self, text: &str);
    fn started(&mut self, step: Heading);
    /// A line of either stream, without its end.
    fn line(&mut self, step: Heading, line: &str);
    /// The line that the step is still writing, such as a meter. It replaces the last one.
    fn status(&mut self, step: Heading, line: &str);
    fn finished(&mut self, step: Heading);
    /// It failed, or was stopped because another did. The build's error says why.
    fn stopped(&mut self, step: Heading);
    /// Several times a second while steps run.
    fn tick(&mut self);
}

impl<'a> Heading<'a> {
    pub(crate) fn of(recipe: &'a Recipe, stage: usize, step: usize) -> Self {
        let steps_before = |end| recipe.stages[..end].iter().map(|stage| stage.steps.len()).sum::<usize>();
        Self {
            number: steps_before(stage) + step + 1,
            total: steps_before(recipe.stages.len()),
            stage: recipe.stages[stage].name.as_deref().filter(|_| recipe.stages.len() > 1),
            origin: &recipe.stages[stage].steps[step].origin,
        }
    }
}
