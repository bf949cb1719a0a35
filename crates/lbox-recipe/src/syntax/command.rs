//! The arguments that each keyword takes.

use lbox_base::{Report, Result};

use super::{Heredoc, words};
use crate::error::{fault, invalid, quoted};

#[derive(Debug, Clone)]
pub enum Command {
    From {
        base: String,
        name: Option<String>,
    },
    Arg(Vec<(String, Option<String>)>),
    Env(Vec<(String, String)>),
    Label(Vec<(String, String)>),
    Run(CommandLine),
    /// Also `ADD`.
    Copy {
        sources: Vec<String>,
        destination: String,
    },
    Workdir(String),
    User(String),
    Shell(Vec<String>),
    Cmd(CommandLine),
    Entrypoint(CommandLine),
    /// The test, as an image's configuration has it.
    Healthcheck(Vec<String>),
    Expose(Vec<String>),
    Volume(Vec<String>),
    StopSignal(String),
    Maintainer(String),
    OnBuild(String),
}

#[derive(Debug, Clone)]
pub enum CommandLine {
    Shell(String),
    Exec(Vec<String>),
}

impl Command {
    pub fn parse(keyword: &str, text: &str, escape: char) -> Result<Self> {
        Ok(match keyword {
            "FROM" => from(text)?,
            "ARG" => Self::Arg(arguments(text, escape)?),
            "ENV" => Self::Env(pairs(keyword, text, escape)?),
            "LABEL" => Self::Label(pairs(keyword, text, escape)?),
            "RUN" => match command_line(text)? {
                CommandLine::Exec(argv) if argv.is_empty() => return Err(usage("RUN", "COMMAND")),
                line => Self::Run(line),
            },
            "COPY" | "ADD" => copy(keyword, text, escape)?,
            "WORKDIR" => Self::Workdir(text.into()),
            "USER" => Self::User(text.into()),
            "SHELL" => {
                let shell = words::json(text)?.filter(|shell| !shell.is_empty());
                Self::Shell(shell.ok_or_else(|| usage(keyword, r#"["/bin/bash", "-c"]"#))?)
            }
            "CMD" => Self::Cmd(command_line(text)?),
            "ENTRYPOINT" => Self::Entrypoint(command_line(text)?),
            "HEALTHCHECK" => Self::Healthcheck(health_test(text)?),
            "EXPOSE" => Self::Expose(words::split(text, escape)),
            "VOLUME" => Self::Volume(words::json(text)?.unwrap_or_else(|| words::split(text, escape))),
            "STOPSIGNAL" => Self::StopSignal(text.into()),
            "MAINTAINER" => Self::Maintainer(text.into()),
            _ => return Err(invalid(keyword, "an instruction here", "remove it")),
        })
    }
}

fn usage(keyword: &str, arguments: &str) -> Report {
    fault(format!("`{keyword}` has the wrong arguments"), format!("write `{keyword} {arguments}`"))
}

fn from(text: &str) -> Result<Command> {
    let (base, name) = match text.split_whitespace().collect::<Vec<_>>()[..] {
        [base] => (base, None),
        [base, word, name] if word.eq_ignore_ascii_case("as") => (base, Some(stage_name(name)?)),
        _ => return Err(usage("FROM", "IMAGE` or `FROM IMAGE AS NAME")),
    };
    Ok(Command::From { base: base.into(), name })
}

fn stage_name(name: &str) -> Result<String> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let hint = "start with a letter, and go on with letters, digits, `-`, `_` and `.`";
    is_valid.then(|| name.to_ascii_lowercase()).ok_or_else(|| invalid(name, "a name for a stage", hint))
}

fn arguments(text: &str, escape: char) -> Result<Vec<(String, Option<String>)>> {
    let argument = |word: String| match word.split_once('=') {
        Some(("", _)) => Err(not_a_pair(&word)),
        Some((name, default)) => Ok((name.into(), Some(default.into()))),
        None => Ok((word, None)),
    };
    words::split(text, escape).into_iter().map(argument).collect()
}

/// `NAME=value ...`, or the older `NAME all the rest`.
fn pairs(keyword: &str, text: &str, escape: char) -> Result<Vec<(String, String)>> {
    if !words::first(text, escape).0.contains('=') {
        return match words::head(text) {
            (_, "") => Err(usage(keyword, "NAME=value")),
            (name, value) => Ok(vec![(name.into(), value.into())]),
        };
    }
    let pair = |(name, value): (String, Option<String>)| match value {
        Some(value) => Ok((name, value)),
        None => Err(not_a_pair(&name)),
    };
    arguments(text, escape)?.into_iter().map(pair).collect()
}

fn not_a_pair(word: &str) -> Report {
    invalid(word, "of the form NAME=value", "quote a value that has spaces, and put none around `=`")
}

fn command_line(text: &str) -> Result<CommandLine> {
    Ok(words::json(text)?.map_or_else(|| CommandLine::Shell(text.into()), CommandLine::Exec))
}

fn copy(keyword: &str, text: &str, escape: char) -> Result<Command> {
    let mut sources = words::json(text)?.unwrap_or_else(|| Heredoc::words(text, escape));
    match sources.pop() {
        Some(last) if last.starts_with("<<") => {
            let message = format!("the heredoc {} cannot be the destination", quoted(&last));
            Err(fault(message, format!("write `{keyword} <<EOF DESTINATION`")))
        }
        Some(destination) if !sources.is_empty() => Ok(Command::Copy { sources, destination }),
        _ => Err(usage(keyword, "SOURCE... DESTINATION")),
    }
}

fn health_test(text: &str) -> Result<Vec<String>> {
    let (kind, rest) = words::head(text);
    match (kind.to_ascii_uppercase().as_str(), command_line(rest)?) {
        ("NONE", _) if rest.is_empty() => Ok(vec!["NONE".into()]),
        ("CMD", CommandLine::Shell(line)) if !line.is_empty() => Ok(vec!["CMD-SHELL".into(), line]),
        ("CMD", CommandLine::Exec(argv)) if !argv.is_empty() => Ok([vec!["CMD".into()], argv].concat()),
        _ => Err(usage("HEALTHCHECK", "CMD COMMAND` or `HEALTHCHECK NONE")),
    }
}
