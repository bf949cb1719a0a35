//! A parsed Dockerfile: its instructions, grouped into stages.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use devcontainer_schema::Place;
use lbox_base::{Report, Result};
use lbox_image::Image;

use crate::error::{fault, quoted};
use crate::syntax::{Command, Directives, Instruction, Lines};
use crate::{MAX_BYTES, MAX_STAGES, Recipe, evaluate};

#[derive(Debug, Clone)]
pub struct Dockerfile {
    pub(crate) path: PathBuf,
    text: String,
    pub(crate) directives: Directives,
    /// The `ARG`s before the first `FROM`.
    pub(crate) globals: Vec<Instruction>,
    /// At least one.
    pub(crate) stages: Vec<WrittenStage>,
}

#[derive(Debug, Clone)]
pub(crate) struct WrittenStage {
    /// In lower case.
    pub name: Option<String>,
    pub base: String,
    pub from: Instruction,
    pub body: Vec<Instruction>,
}

/// What `docker build` takes as `--target`, `--build-arg`, `--label`, `--build-context` and `--platform`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    pub target: Option<String>,
    pub args: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub contexts: BTreeMap<String, NamedContext>,
    pub platform: Option<String>,
}

/// What takes the place of the stage or image of the same name.
#[derive(Debug, Clone, PartialEq)]
pub enum NamedContext {
    /// Becomes a [`crate::Tree::Context`] of that name.
    Folder,
    Image(String),
}

impl Dockerfile {
    /// `path` is only for messages.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            let message = format!("larger than the limit of {MAX_BYTES} bytes");
            return Err(fault(message, "move long scripts to files of their own").during(path.display()));
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut file = Self {
            path: path.into(),
            text: text.into(),
            directives: Directives::default(),
            globals: Vec::new(),
            stages: Vec::new(),
        };
        let mut lines = Lines::new(text);
        file.read(&mut lines).map_err(|error| file.locate(lines.span(), error))?;
        if file.stages.is_empty() {
            let error = fault("there is no `FROM`", "start with a line such as `FROM debian:stable`");
            return Err(error.during(path.display()));
        }
        Ok(file)
    }

    /// The recipe and some warnings. `find_image` is asked once for each image that the target needs.
    pub fn recipe(
        &self,
        options: &Options,
        find_image: &mut dyn FnMut(&str) -> Result<Image>,
    ) -> Result<(Recipe, Vec<String>)> {
        evaluate::recipe(self, options, find_image)
    }

    fn read(&mut self, lines: &mut Lines) -> Result<()> {
        self.directives = Directives::read(lines)?;
        while let Some(instruction) = Instruction::read(lines, self.directives.escape)? {
            self.add(instruction)?;
        }
        Ok(())
    }

    fn add(&mut self, instruction: Instruction) -> Result<()> {
        let is_full = self.stages.len() == MAX_STAGES;
        match (&instruction.command, self.stages.last_mut()) {
            (Command::From { .. }, _) if is_full => {
                return Err(fault(format!("more than {MAX_STAGES} stages"), "split the Dockerfile"));
            }
            (Command::From { base, name }, _) => {
                let (base, name) = (base.clone(), name.clone());
                self.stages.push(WrittenStage { name, base, from: instruction, body: Vec::new() });
            }
            (_, Some(stage)) => stage.body.push(instruction),
            (Command::Arg(_), None) => self.globals.push(instruction),
            (_, None) => {
                let message = format!("{} comes before the first FROM", quoted(instruction.keyword));
                return Err(fault(message, "move it below `FROM`: only `ARG` may come first"));
            }
        }
        Ok(())
    }

    /// Adds the place and a snippet: of the first word that the message quotes, if `span` has it.
    pub(crate) fn locate(&self, span: Range<usize>, error: Report) -> Report {
        let written = &self.text[span.clone()];
        let culprit = error.message.split('`').nth(1).filter(|word| !word.is_empty());
        let indent = written.len() - written.trim_start().len();
        let at = span.start + culprit.and_then(|word| written.find(word)).unwrap_or(indent);
        Report { message: Place::new(&self.path, &self.text, at).describe(&error.message), ..error }
    }
}
