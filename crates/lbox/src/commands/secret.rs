//! `lbox secret`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use clap::{Args, Subcommand};
use lbox_base::{Context as _, Report, Result};
use serde_json::json;

use crate::context::Context;
use crate::output;
use crate::secrets::passphrase;
use crate::secrets::{self, Printed, Source, Store, Value};

/// Manage tokens that a box can use and never holds
#[derive(Debug, Subcommand)]
pub enum Secret {
    /// Add or replace a secret. Its value is asked for, or read from standard input
    Add(Add),
    /// List this project's secrets and the global ones, without their values
    #[command(alias = "list")]
    Ls {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete a secret, and withdraw it from running boxes
    #[command(alias = "remove")]
    Rm {
        name: String,
        #[command(flatten)]
        scope: Scope,
    },
}

#[derive(Debug, Args)]
pub struct Add {
    /// The variable in which the box gets a placeholder
    name: String,
    /// Taken only to be refused without being repeated.
    #[arg(hide = true)]
    stray: Vec<String>,
    /// An HTTPS server that may receive it, as in api.example.com; can be repeated
    #[arg(long = "host", value_name = "HOST", required = true)]
    hosts: Vec<String>,
    /// Store the value that this variable has now
    #[arg(long, value_name = "VAR", conflicts_with = "from_command")]
    from_env: Option<String>,
    /// Store no value, and run this on the host whenever the box starts
    #[arg(long, value_name = "CMD")]
    from_command: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Debug, Args)]
pub struct Scope {
    /// For every project, instead of this one
    #[arg(long)]
    global: bool,
}

impl Scope {
    fn project(&self, context: &Context) -> Result<Option<PathBuf>> {
        (!self.global).then(|| context.project_folder()).transpose()
    }
}

impl Secret {
    pub fn run(&self, context: &Context) -> Result<()> {
        match self {
            Self::Add(add) => add.run(context),
            Self::Ls { json } => list(context, *json),
            Self::Rm { name, scope } => remove(context, name, scope.project(context)?.as_deref()),
        }
    }
}

impl Add {
    fn run(&self, context: &Context) -> Result<()> {
        let name = &self.name;
        secrets::check_name(name)?;
        if !self.stray.is_empty() {
            return Err(Report::new("a secret's value is never an argument, which other users could see")
                .or_hint("leave it out and lbox asks for it; give each host its own --host"));
        }
        let hosts = self.hosts.iter().map(|host| secrets::parse_host(host)).collect::<Result<_>>()?;
        let project = self.scope.project(context)?;

        let mut printed = Printed::new();
        let source = match &self.from_command {
            Some(line) => {
                let (argv, mut reach) = (secrets::command::parse(line)?, context.reach());
                reach.0.extend(project.clone());
                printed.insert(argv.clone(), secrets::command::run(&argv, &reach)?);
                Source::Command(argv)
            }
            None => Source::Value(self.value()?),
        };
        Store::new(&context.dirs, project.as_deref()).add(name, hosts, source)?;
        output::step(format!(
            "Added {name} for {}. A box gets a placeholder in ${name}, which only {} will see as the value",
            whose(project.as_deref()),
            self.hosts.join(", ")
        ));
        apply(context, project.as_deref(), printed)
    }

    fn value(&self) -> Result<Value> {
        if let Some(variable) = &self.from_env {
            // Not quoted: `--from-env $TOKEN` makes it the value.
            let value = env::var_os(variable).ok_or_else(|| {
                Report::new("the variable that --from-env names is not set")
                    .or_hint("export it, and give its name without a `$`")
            })?;
            return Value::new(value.as_bytes());
        }
        if !output::can_ask() {
            return Value::read(io::stdin());
        }
        let typed = passphrase::hidden(&format!("Value of {}: ", self.name));
        Value::new(typed.context("cannot read the value")?.as_bytes())
    }
}

fn remove(context: &Context, name: &str, project: Option<&Path>) -> Result<()> {
    if !Store::new(&context.dirs, project).remove(name)? {
        let is_global = Store::new(&context.dirs, None).entries()?.contains_key(name);
        let hint = if is_global { "it is a global one; add --global" } else { "`lbox secret ls` lists them" };
        return Err(Report::new(format!("there is no secret {name} for {}", whose(project))).or_hint(hint));
    }
    output::step(format!("Removed {name}"));
    apply(context, project, Printed::new())
}

fn whose(project: Option<&Path>) -> String {
    project.map_or("all projects".into(), |folder| folder.display().to_string())
}

/// A box that fails keeps no other from being reached.
fn apply(context: &Context, project: Option<&Path>, mut printed: Printed) -> Result<()> {
    let mut outcome = Ok(());
    for (dir, record) in context.boxes()? {
        if project.is_some_and(|folder| folder != record.project.folder) {
            continue;
        }
        match secrets::apply(context, &dir, &record, &mut printed) {
            Ok(true) => output::step(format!("This applies to new processes in the box {}", record.name)),
            Ok(false) => {}
            Err(report) => {
                let report = report.during(format!("cannot apply that to the box {}", record.name));
                outcome = Err(report.or_hint("restart it with `lbox stop` and `lbox up`"));
            }
        }
    }
    outcome
}

fn list(context: &Context, json: bool) -> Result<()> {
    let project = context.project_folder()?;
    let mut all = Vec::new();
    for (scope, folder) in [("project", Some(project.as_path())), ("global", None)] {
        let entries = Store::new(&context.dirs, folder).entries()?;
        all.extend(entries.into_iter().map(|(name, entry)| (name, scope, entry)));
    }
    let command = |source: &Source| match source {
        Source::Value(_) => None,
        Source::Command(argv) => shlex::try_join(argv.iter().map(String::as_str)).ok(),
    };
    if json {
        let items = all.iter().map(|(name, scope, entry)| {
            json!({
                "name": name,
                "scope": scope,
                "hosts": entry.hosts,
                "placeholder": entry.placeholder,
                "command": command(&entry.source),
            })
        });
        return output::json(&items.collect::<Vec<_>>());
    }
    if all.is_empty() {
        output::step("This project has no secrets; `lbox secret add NAME --host HOST` adds one");
        return Ok(());
    }
    let rows = all.into_iter().map(|(name, scope, entry)| {
        let hosts: Vec<_> = entry.hosts.iter().map(ToString::to_string).collect();
        let source = command(&entry.source).map_or("stored".into(), |line| format!("from `{line}`"));
        [name, scope.into(), hosts.join(", "), source]
    });
    output::table(["NAME", "SCOPE", "HOSTS", "VALUE"], rows)
}
