//! `RUN`.

use lbox_base::Result;

use super::{Evaluator, Scope, path};
use crate::error::{choose, fault};
use crate::syntax::{CommandLine, Heredoc, Instruction};
use crate::{Mount, Network, Run};

const NETWORKS: [(&str, Network); 3] =
    [("default", Network::Default), ("none", Network::None), ("host", Network::Host)];
const SECURITY: [(&str, bool); 2] = [("sandbox", false), ("insecure", true)];

impl Evaluator<'_> {
    pub(super) fn run(
        &mut self,
        scope: &Scope,
        instruction: &Instruction,
        line: &CommandLine,
    ) -> Result<Run> {
        let flags = &instruction.flags;
        if flags.get("--device").is_some() {
            return Err(fault(
                "`--device` is not supported",
                "use the device in a lifecycle command instead",
            ));
        }
        let mut mounts = Vec::new();
        for written in flags.all("--mount") {
            // Each may repeat the working directory.
            scope.budget.spend(scope.config.working_dir.as_ref().map_or(0, String::len))?;
            mounts.push(self.mount(scope, written, &mounts)?);
        }
        let mut env = scope.variables.clone();
        if let Some(Mount::Ssh { target, .. }) =
            mounts.iter().find(|mount| matches!(mount, Mount::Ssh { .. }))
        {
            env.entry("SSH_AUTH_SOCK".into()).or_insert_with(|| target.clone());
        }
        let (line, script) = with_heredocs(line, &instruction.heredocs);
        mounts.extend(script);
        Ok(Run {
            argv: scope.argv(&line)?,
            env,
            unkeyed_env: self.proxies(scope),
            user: scope.user(),
            directory: scope.absolute("."),
            mounts,
            network: choose(
                "network",
                scope.flag(flags, "--network")?.as_deref().unwrap_or("default"),
                &NETWORKS,
            )?,
            privileged: choose(
                "security",
                scope.flag(flags, "--security")?.as_deref().unwrap_or("sandbox"),
                &SECURITY,
            )?,
        })
    }
}

/// A heredoc on its own is the command, or with `#!` a program. All others are left to the shell.
fn with_heredocs(line: &CommandLine, heredocs: &[Heredoc]) -> (CommandLine, Option<Mount>) {
    let CommandLine::Shell(line) = line else { return (line.clone(), None) };
    match heredocs {
        [only] if Heredoc::words(line, '\\').len() == 1 => {
            let text = only.content();
            if !text.starts_with("#!") {
                // The shell wants a command even if there is nothing to do.
                return (CommandLine::Shell(if text.is_empty() { "\n".into() } else { text }), None);
            }
            let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            let target =
                format!("/dev/pipes/{}", path::file_name(&only.name).filter(is_plain).unwrap_or("script"));
            (CommandLine::Shell(target.clone()), Some(Mount::Script { target, text }))
        }
        _ => (CommandLine::Shell(Heredoc::append_all(line, heredocs)), None),
    }
}
