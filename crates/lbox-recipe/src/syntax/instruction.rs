//! One instruction: its keyword, flags, arguments and heredocs.

use std::ops::Range;

use lbox_base::{Report, Result};

use super::{Command, Flags, Heredoc, Lines, words};
use crate::error::{fault, quoted, unknown};

#[rustfmt::skip]
const KEYWORDS: [&str; 18] = [
    "ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL", "MAINTAINER",
    "ONBUILD", "RUN", "SHELL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR",
];

#[derive(Debug, Clone)]
pub struct Instruction {
    pub keyword: &'static str,
    pub flags: Flags,
    pub command: Command,
    pub heredocs: Vec<Heredoc>,
    /// With continued lines joined, and without the bodies of heredocs.
    pub text: String,
    pub line: usize,
    pub span: Range<usize>,
}

impl Instruction {
    /// The next one, or `None` at the end.
    pub fn read(lines: &mut Lines, escape: char) -> Result<Option<Self>> {
        lines.skip_comments();
        let line = lines.begin();
        let text = lines.joined(escape);
        if text.trim().is_empty() {
            return Ok(None);
        }
        Self::parse(text.trim(), line, lines, escape).map(Some)
    }

    /// What an image's `ONBUILD` left to do.
    pub fn of_trigger(trigger: &str) -> Result<Self> {
        let instruction = Self::read(&mut Lines::new(trigger), '\\')?;
        let instruction = instruction.ok_or_else(|| fault("it is empty", "use another base image"))?;
        check_trigger(instruction.keyword)?;
        Ok(instruction)
    }

    fn parse(text: &str, line: usize, lines: &mut Lines, escape: char) -> Result<Self> {
        let (keyword, rest) = words::head(text);
        let keyword = keyword_of(keyword)?;
        let (flags, arguments) = Flags::read(keyword, rest, escape)?;
        if arguments.is_empty() && !matches!(keyword, "CMD" | "ENTRYPOINT") {
            return Err(fault(format!("`{keyword}` has no arguments"), "add them, or remove the line"));
        }
        let takes_heredocs = matches!(keyword, "RUN" | "COPY" | "ADD") && words::json(arguments)?.is_none();
        let heredocs = if takes_heredocs { Heredoc::read_all(arguments, lines)? } else { Vec::new() };
        let command = if keyword == "ONBUILD" {
            check_trigger(keyword_of(words::head(arguments).0)?)?;
            let trigger = Self::parse(arguments, line, lines, escape)?;
            Command::OnBuild(Heredoc::append_all(arguments, &trigger.heredocs))
        } else {
            Command::parse(keyword, arguments, escape)?
        };
        Ok(Self { keyword, flags, command, heredocs, text: text.into(), line, span: lines.span() })
    }
}

fn keyword_of(word: &str) -> Result<&'static str> {
    KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word)).ok_or_else(|| {
        let error = unknown("instruction", word, &KEYWORDS);
        if devcontainer_schema::likely_name(word, &KEYWORDS).is_some() {
            return error;
        }
        Report { hint: Some("if it continues the line above, end that line with `\\`".into()), ..error }
    })
}

fn check_trigger(keyword: &str) -> Result<()> {
    if matches!(keyword, "ONBUILD" | "FROM" | "MAINTAINER") {
        return Err(fault(format!("{} cannot follow ONBUILD", quoted(keyword)), "remove the `ONBUILD`"));
    }
    Ok(())
}
