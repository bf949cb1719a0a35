//! The instructions that change only the image's configuration.

use std::time::Duration;

use devcontainer_schema::parse_duration;
use lbox_base::Result;
use lbox_image::Healthcheck;

use super::Scope;
use crate::error::{choose, fault, invalid, quoted};
use crate::syntax::{Command, Flags, Instruction};

const SIGNALS: &str = "ABRT ALRM BUS CHLD CLD CONT FPE HUP ILL INT IO IOT KILL PIPE POLL PROF PWR QUIT RTMAX \
                       RTMIN SEGV STKFLT STOP SYS TERM TRAP TSTP TTIN TTOU URG USR1 USR2 VTALRM WINCH XCPU XFSZ";

pub fn apply(scope: &mut Scope, instruction: &Instruction) -> Result<()> {
    match &instruction.command {
        Command::Env(pairs) => {
            for (name, value) in expand_pairs(scope, pairs)? {
                scope.set_env(&name, &value)?;
            }
        }
        Command::Label(pairs) => {
            let labels = expand_pairs(scope, pairs)?;
            scope.config.labels.extend(labels);
        }
        Command::User(user) => scope.config.user = Some(scope.expand(user)?).filter(|user| !user.is_empty()),
        Command::Shell(shell) => scope.config.shell = Some(shell.clone()),
        Command::Cmd(line) => {
            scope.config.cmd = scope.argv(line)?;
            scope.has_own_cmd = true;
        }
        Command::Entrypoint(line) => {
            scope.config.entrypoint = scope.argv(line)?;
            // An inherited `CMD` was meant for another entrypoint.
            if !scope.has_own_cmd {
                scope.config.cmd.clear();
            }
        }
        Command::Healthcheck(test) => scope.config.healthcheck = Some(healthcheck(test, &instruction.flags)?),
        Command::Expose(words) => {
            for word in words {
                for written in scope.expand(word)?.split_whitespace() {
                    add_to_set(&mut scope.config.exposed_ports, ports(written)?);
                    scope.budget.spend(scope.config.exposed_ports.len() * size_of::<String>())?;
                }
            }
        }
        Command::Volume(words) => {
            let volumes = words.iter().map(|word| expand_name(scope, word)).collect::<Result<_>>()?;
            add_to_set(&mut scope.config.volumes, volumes);
            scope.budget.spend(scope.config.volumes.len() * size_of::<String>())?;
        }
        Command::StopSignal(word) => scope.config.stop_signal = Some(signal(scope.expand(word)?)?),
        Command::Maintainer(author) => scope.config.author = Some(author.clone()),
        Command::OnBuild(trigger) => scope.config.on_build.push(trigger.clone()),
        Command::From { .. }
        | Command::Arg(_)
        | Command::Run(_)
        | Command::Copy { .. }
        | Command::Workdir(_) => {}
    }
    Ok(())
}

/// All pairs of one instruction see the variables as they were before it.
fn expand_pairs(scope: &Scope, pairs: &[(String, String)]) -> Result<Vec<(String, String)>> {
    pairs.iter().map(|(name, value)| Ok((expand_name(scope, name)?, scope.expand(value)?))).collect()
}

fn expand_name(scope: &Scope, word: &str) -> Result<String> {
    let name = scope.expand(word)?;
    if name.is_empty() {
        return Err(fault(format!("{} comes out empty", quoted(word)), "give it a value, or remove it"));
    }
    Ok(name)
}

fn add_to_set(set: &mut Vec<String>, items: Vec<String>) {
    set.extend(items);
    set.sort();
    set.dedup();
}

/// From `80`, `53/udp` or `8000-8010`. The host's part of `8080:80` means nothing in an image.
fn ports(written: &str) -> Result<Vec<String>> {
    let (range, protocol) = written.split_once('/').unwrap_or((written, "tcp"));
    let protocol = choose("protocol", protocol, &["tcp", "udp", "sctp"].map(|name| (name, name)))?;
    let range = range.rsplit(':').next().unwrap_or(range);
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    match (first.parse::<u16>(), last.parse::<u16>()) {
        (Ok(first), Ok(last)) if first <= last => {
            Ok((first..=last).map(|port| format!("{port}/{protocol}")).collect())
        }
        _ => Err(invalid(written, "a port", "write it as `80`, `53/udp` or `8000-8010`")),
    }
}

fn signal(written: String) -> Result<String> {
    let upper = written.to_ascii_uppercase();
    let name = upper.strip_prefix("SIG").unwrap_or(&upper);
    let offset = name.strip_prefix("RTMIN+").or(name.strip_prefix("RTMAX-"));
    let is_number = offset.unwrap_or(&upper).parse::<u8>().is_ok_and(|number| (1..=64).contains(&number));
    if is_number || SIGNALS.split(' ').any(|known| known == name) {
        return Ok(written);
    }
    Err(invalid(&written, "a signal", "write a name such as `SIGTERM`, or a number"))
}

fn healthcheck(test: &[String], flags: &Flags) -> Result<Healthcheck> {
    // Zero stands for the default.
    let duration = |name| -> Result<Option<Duration>> {
        let text = flags.get(name).unwrap_or("0s");
        let duration = parse_duration(text)
            .ok_or_else(|| invalid(text, "a duration", "write it as `30s` or `1m30s`"))?;
        Ok(Some(duration).filter(|duration| !duration.is_zero()))
    };
    let retries = flags.get("--retries").unwrap_or("0");
    let retries =
        retries.parse().map_err(|_| invalid(retries, "a number of retries", "write a whole number"))?;
    Ok(Healthcheck {
        test: test.to_vec(),
        interval: duration("--interval")?,
        timeout: duration("--timeout")?,
        start_period: duration("--start-period")?,
        start_interval: duration("--start-interval")?,
        retries: Some(retries).filter(|retries| *retries > 0),
    })
}
