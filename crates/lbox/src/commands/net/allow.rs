//! `lbox net allow` and `lbox net deny`.

use clap::Args;
use lbox_base::{Report, Result};
use lbox_net::Rule;
use lbox_plan::NetList;

use super::scope::Scope;
use crate::context::Context;
use crate::output;

#[derive(Debug, Args)]
pub struct Rules {
    /// A name, *.name, an address or a range, each with an optional :PORT or :PORT/udp; or host:PORT
    /// for a port on the host's loopback
    #[arg(value_name = "RULE", required = true)]
    rules: Vec<String>,
    /// For every project, not only this one
    #[arg(long)]
    global: bool,
    /// Take the rule away again
    #[arg(long)]
    remove: bool,
}

impl Rules {
    pub fn run(&self, context: &Context, list: NetList) -> Result<()> {
        let rules = self.rules.iter().map(|rule| rule.parse()).collect::<Result<Vec<Rule>, _>>()?;
        let scope = Scope::new(context, self.global)?;
        let edit = if self.remove { remove } else { add };
        let edited = rules.iter().try_for_each(|rule| edit(&scope, list, &rule.to_string()));
        scope.apply().and(edited)
    }
}

fn add(scope: &Scope<'_>, list: NetList, rule: &str) -> Result<()> {
    scope.settings().add(list, rule)?;
    output::step(format!("{} {rule} for {scope}", if list == NetList::Deny { "Denied" } else { "Allowed" }));
    let denied = scope.context.settings(scope.folder.as_deref())?.network.deny;
    if list == NetList::Allow && denied.iter().any(|denial| denial == rule) {
        output::notice(format!(
            "your settings also deny {rule}, and a denial wins; see `lbox net deny --remove`"
        ));
    }
    Ok(())
}

fn remove(scope: &Scope<'_>, list: NetList, rule: &str) -> Result<()> {
    let was_public = list == NetList::Allow && scope.settings().remove(NetList::AllowPublic, rule)?;
    if !scope.settings().remove(list, rule)? && !was_public {
        let report = Report::new(format!("your settings have no rule {rule} for {scope}"));
        return Err(report.or_hint(
            "a rule for every project needs --global, a profile's is removed in its file, and \
             `lbox trust` revokes a project's own",
        ));
    }
    let verb = if list == NetList::Deny { "denied" } else { "allowed" };
    output::step(format!("No longer {verb} {rule} for {scope}"));
    Ok(())
}
