//! One stage: its base, the base's `ONBUILD` triggers, and its own instructions.

use lbox_base::Result;
use lbox_image::Config;

use super::{DEFAULT_PATH, Evaluator, Scope, Variables, config, copy, platform};
use crate::error::{fault, quoted};
use crate::syntax::{Command, Instruction};
use crate::{Action, MAX_CHAIN, Origin, Stage, Step, Tree};

impl<'a> Evaluator<'a> {
    /// Evaluates the file's stage number `index` once, and gives its index in the recipe.
    pub(super) fn stage(&mut self, index: usize) -> Result<usize> {
        if let Some(done) = self.evaluated.get(&index) {
            return Ok(*done);
        }
        if self.depth == MAX_CHAIN {
            return Err(fault(
                format!("more than {MAX_CHAIN} stages in a row need each other"),
                "merge some",
            ));
        }
        self.depth += 1;
        let stage = self.new_stage(index)?;
        self.depth -= 1;
        self.evaluated.insert(index, stage);
        Ok(stage)
    }

    fn new_stage(&mut self, index: usize) -> Result<usize> {
        let written = &self.file.stages[index];
        let from = &written.from;
        let replacement = written.name.as_ref().map_or(Ok(None), |name| self.named_context(name));
        let replacement = replacement.map_err(|error| self.locate(from, error))?;
        let body = if replacement.is_some() { &[][..] } else { &written.body };

        let mut steps = Vec::new();
        let (base, mut scope) =
            self.start(index, replacement, &mut steps).map_err(|error| self.locate(from, error))?;
        for instruction in body {
            let action =
                self.apply(&mut scope, instruction).map_err(|error| self.locate(instruction, error))?;
            steps.extend(action.map(|action| self.step(instruction.line, &instruction.text, action)));
        }

        self.stages.push(Stage { name: written.name.clone(), base, steps, config: scope.config });
        self.variables.push(scope.variables);
        Ok(self.stages.len() - 1)
    }

    /// All that `FROM` does.
    fn start(
        &mut self,
        index: usize,
        replacement: Option<Tree>,
        steps: &mut Vec<Step>,
    ) -> Result<(Option<Tree>, Scope<'a>)> {
        let from = &self.file.stages[index].from;
        let mut base = if replacement.is_some() { replacement } else { self.base(index)? };
        // A folder is no layer, so its files are copied into one.
        if let Some(folder) = base.take_if(|base| matches!(base, Tree::Context(_))) {
            steps.push(self.step(from.line, &from.text, Action::Copy(copy::everything(folder))));
        }
        let mut scope = self.scope(index, base.as_ref())?;
        for trigger in std::mem::take(&mut scope.config.on_build) {
            steps.extend(self.trigger(&mut scope, &trigger, from.line)?);
        }
        scope.escape = self.file.directives.escape;
        Ok((base, scope))
    }

    fn base(&mut self, index: usize) -> Result<Option<Tree>> {
        let written = &self.file.stages[index];
        platform::check(&self.expand_global(written.from.flags.get("--platform").unwrap_or_default())?)?;
        let name = self.expand_global(&written.base)?;
        if name.is_empty() || name.ends_with([':', '@', '/']) {
            let message =
                format!("{} names no image: it comes out as {}", quoted(&written.base), quoted(&name));
            let hint = "declare its variables with `ARG` above the first `FROM`, and give them values";
            return Err(fault(message, hint));
        }
        self.tree(&name, index)
    }

    fn scope(&self, index: usize, base: Option<&Tree>) -> Result<Scope<'a>> {
        let (config, variables) = match base {
            Some(Tree::Stage(stage)) => (self.stages[*stage].config.clone(), self.variables[*stage].clone()),
            Some(Tree::Image(image)) => {
                let pairs = image.config.env.iter().map(|entry| entry.split_once('=').unwrap_or((entry, "")));
                (image.config.clone(), pairs.map(|(name, value)| (name.into(), value.into())).collect())
            }
            _ => (Config { working_dir: Some("/".into()), ..Config::default() }, Variables::new()),
        };
        self.count(&(&config, &variables))?;
        let mut scope =
            Scope { index, config, variables, has_own_cmd: false, escape: '\\', budget: self.budget };
        if !scope.variables.contains_key("PATH") {
            scope.set_env("PATH", DEFAULT_PATH)?;
        }
        Ok(scope)
    }

    fn trigger(&mut self, scope: &mut Scope, trigger: &str, line: usize) -> Result<Option<Step>> {
        let step = Instruction::of_trigger(trigger).and_then(|instruction| {
            let action = self.apply(scope, &instruction)?;
            Ok(action.map(|action| self.step(line, &format!("ONBUILD {}", instruction.text), action)))
        });
        step.map_err(|error| match self.error_has_place {
            true => error,
            false => error.during(format!("in the base's ONBUILD {}", quoted(trigger))),
        })
    }

    /// Changes `scope`, and gives what is to be done to the files.
    fn apply(&mut self, scope: &mut Scope, instruction: &Instruction) -> Result<Option<Action>> {
        let action = match &instruction.command {
            Command::Run(line) => Action::Run(self.run(scope, instruction, line)?),
            Command::Copy { sources, destination } => {
                Action::Copy(self.copy(scope, instruction, sources, destination)?)
            }
            Command::Workdir(path) => {
                let path = scope.absolute(&scope.expand(path)?);
                self.budget.spend(path.len())?;
                scope.config.working_dir = Some(path.clone());
                if path == "/" {
                    return Ok(None);
                }
                Action::MakeFolder { path, user: scope.user() }
            }
            Command::Arg(arguments) => {
                for (name, default) in arguments {
                    self.declare(scope, name, default.as_deref())?;
                }
                return Ok(None);
            }
            _ => return config::apply(scope, instruction).map(|()| None),
        };
        self.count(&action)?;
        Ok(Some(action))
    }

    /// Counts what repeats earlier text without a `$`, such as the environment in every `RUN`.
    pub(super) fn count(&self, value: &impl serde::Serialize) -> Result<()> {
        self.budget.spend(serde_json::to_vec(value).map_or(0, |json| json.len()))
    }

    fn step(&self, line: usize, text: &str, action: Action) -> Step {
        let path = &self.file.path;
        let place = format!("{}:{line}", path.file_name().unwrap_or(path.as_os_str()).display());
        Step { origin: Origin { place, text: text.into() }, action }
    }
}
