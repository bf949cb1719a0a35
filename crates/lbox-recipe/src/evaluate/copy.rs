//! `COPY` and `ADD`.

use lbox_base::Result;

use super::{Evaluator, Scope, path, remote};
use crate::error::{fault, invalid, quoted};
use crate::syntax::{Heredoc, Instruction};
use crate::{Copy, MAIN_CONTEXT, Source, Stage, Tree};

impl Evaluator<'_> {
    pub(super) fn copy(
        &mut self,
        scope: &Scope,
        instruction: &Instruction,
        sources: &[String],
        destination: &str,
    ) -> Result<Copy> {
        let flags = &instruction.flags;
        let unpack = scope.switch(flags, "--unpack")?;
        let wishes = remote::Wishes {
            checksum: scope.flag(flags, "--checksum")?,
            unpack: unpack.unwrap_or(false),
            keep_git_dir: scope.switch(flags, "--keep-git-dir")?.unwrap_or(false),
        };
        let misplaced_checksum =
            || fault("`--checksum` needs exactly one source, a URL", "give that URL an `ADD` of its own");
        if wishes.checksum.is_some() && sources.len() > 1 {
            return Err(misplaced_checksum());
        }
        let mut heredocs = instruction.heredocs.iter().peekable();
        let source = |word: &String| match heredocs.next_if(|heredoc| heredoc.marker == *word) {
            Some(heredoc) => text(scope, heredoc),
            None => source(instruction, scope.expand(word)?, &wishes, unpack),
        };
        let sources = sources.iter().map(source).collect::<Result<Vec<_>>>()?;
        if wishes.checksum.is_some() && !matches!(sources[..], [Source::Remote(_)]) {
            return Err(misplaced_checksum());
        }
        Ok(Copy {
            sources,
            destination: absolute_destination(scope, &scope.expand(destination)?),
            owner: scope.flag(flags, "--chown")?,
            mode: scope.flag(flags, "--chmod")?.map(mode).transpose()?,
            link: scope.switch(flags, "--link")?.unwrap_or(false),
            parents: scope.switch(flags, "--parents")?.unwrap_or(false),
            exclude: flags.all("--exclude").map(str::to_owned).collect(),
            from: match flags.get("--from").filter(|from| !from.is_empty()) {
                Some(from) => self.copied_tree(scope, from)?,
                None => Tree::Context(MAIN_CONTEXT.into()),
            },
        })
    }

    fn copied_tree(&mut self, scope: &Scope, written: &str) -> Result<Tree> {
        let name = scope.expand(written)?;
        if name.is_empty() {
            let message = format!("{} comes out empty", quoted(written));
            return Err(fault(message, "declare its variables with `ARG` in this stage"));
        }
        Ok(self.source_tree(&name, scope)?.unwrap_or_else(|| {
            self.stages.push(Stage { name: None, base: None, steps: Vec::new(), config: Default::default() });
            self.variables.push(Default::default());
            Tree::Stage(self.stages.len() - 1)
        }))
    }
}

/// All of a tree, to the root.
pub fn everything(from: Tree) -> Copy {
    Copy {
        from,
        sources: vec![Source::Path { pattern: ".".into(), unpack: false }],
        destination: "/".into(),
        owner: None,
        mode: None,
        link: false,
        parents: false,
        exclude: Vec::new(),
    }
}

fn text(scope: &Scope, heredoc: &Heredoc) -> Result<Source> {
    let name = path::file_name(&heredoc.name)
        .ok_or_else(|| invalid(&heredoc.name, "a name for a file", "give the heredoc another name"))?;
    let text =
        if heredoc.is_quoted { heredoc.content() } else { scope.expand_heredoc(&heredoc.content())? };
    Ok(Source::Text { name: name.into(), text })
}

fn source(
    instruction: &Instruction,
    word: String,
    wishes: &remote::Wishes,
    unpack: Option<bool>,
) -> Result<Source> {
    if instruction.keyword == "COPY" {
        if remote::is_web(&word) {
            return Err(fault(format!("COPY cannot download {}", quoted(&word)), "use `ADD` for a URL"));
        }
        return Ok(Source::Path { pattern: pattern(word), unpack: false });
    }
    Ok(match remote::parse(&word, wishes.clone())? {
        Some(remote) => Source::Remote(remote),
        None => Source::Path { pattern: pattern(word), unpack: unpack.unwrap_or(true) },
    })
}

/// Docker takes a source that expands to nothing for the whole tree.
fn pattern(word: String) -> String {
    if word.is_empty() { ".".into() } else { word }
}

fn absolute_destination(scope: &Scope, written: &str) -> String {
    let absolute = scope.absolute(written);
    if path::file_name(written).is_none() && absolute != "/" { absolute + "/" } else { absolute }
}

fn mode(text: String) -> Result<String> {
    let is_octal = u32::from_str_radix(&text, 8).is_ok_and(|mode| mode <= 0o7777);
    let is_clause = |clause: &str| {
        let changes = clause.trim_start_matches(['u', 'g', 'o', 'a']);
        changes.starts_with(['+', '-', '=']) && changes.chars().all(|c| "+-=rwxXstugo".contains(c))
    };
    if is_octal || text.split(',').all(is_clause) {
        return Ok(text);
    }
    Err(invalid(&text, "a mode", "write it as `755` or `u=rwX,go=rX`"))
}
