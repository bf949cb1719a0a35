//! `lbox net check`.

use std::slice;

use clap::Args;
use lbox_base::Result;
use lbox_net::{Decision, Destination, Explanation, Host, Policy, Rule, Verdict, Why};
use lbox_plan::{NetMode, Profiles};
use lbox_supervisor::boxes::Record;
use lbox_supervisor::gateway;
use serde_json::json;

use crate::context::Context;
use crate::{output, start};

const REFUSED: u8 = 1;
/// As `grep` has it, and as clap does for bad usage.
pub const FAILED: u8 = 2;
const WOULD_ASK: u8 = 3;
const BUILT_IN: &str = "lbox's own rules";
const PROJECT: &str = "the project's customizations.lbox";

/// Explain what would become of a connection, without making it
#[derive(Debug, Args)]
#[command(
    after_help = "Exits with 0 if it is allowed, 1 if refused, 3 if you would be asked, and 2 on error."
)]
pub struct Check {
    /// A name or an address; the port is 443 unless given, and may end in /udp
    #[arg(value_name = "HOST[:PORT]")]
    destination: String,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    /// Gives the exit status.
    pub fn run(&self, context: &Context) -> Result<u8> {
        let destination: Destination = self.destination.parse()?;
        let (dir, record) = context.nearest_box()?;
        let (policy, explanation) = if dir.has_supervisor() {
            let gateway = gateway::connect(&dir)?;
            (gateway.policy()?, gateway.check(destination.clone())?)
        } else {
            let policy = gateway::policy(&start::next_plan(context, &record)?.network)?;
            let explanation = policy.explain(&destination);
            (policy, explanation)
        };
        let why = deciding(&policy, &destination, &explanation);
        let source = why.as_ref().map_or(Ok(BUILT_IN.into()), |why| source(context, &record, why))?;
        let Explanation { verdict, reason, rule: opener, addresses } = explanation;
        let command = opener.as_ref().map(Rule::allow_command);
        let (outcome, status) = match verdict {
            Verdict::Allow => ("is allowed", 0),
            Verdict::Ask => ("would ask you", WOULD_ASK),
            Verdict::Deny => ("is refused", REFUSED),
        };

        if self.json {
            let rule = match why {
                Some(Why::Allowed(rule) | Why::Denied(rule)) => Some(rule),
                _ => None,
            };
            output::json(&json!({
                "destination": destination.to_string(), "verdict": verdict, "reason": reason, "mode": policy.mode,
                "rule": rule, "source": source, "addresses": addresses, "command": command,
            }))?;
            return Ok(status);
        }
        output::line(format!("{destination} {outcome}: {reason}\nDecided by: {source}"))?;
        if !addresses.is_empty() && matches!(destination.host, Host::Name(_)) {
            let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
            output::line(format!("Leads to: {}", addresses.join(", ")))?;
        }
        command.map_or(Ok(()), |command| output::line(format!("To allow it: {command}")))?;
        Ok(status)
    }
}

/// `None` if it was not the lists or the mode, but what kind of address it is.
fn deciding(policy: &Policy, destination: &Destination, explanation: &Explanation) -> Option<Why> {
    let (names, address) = match &destination.host {
        Host::Name(name) => (slice::from_ref(name), None),
        Host::Address(address) => (&[][..], Some(*address)),
    };
    let addresses = explanation.addresses.iter().copied().map(Some).chain([address]);
    let mut decisions = addresses.map(|it| policy.decide(names, it, destination.port, destination.transport));
    decisions.find(|it| it.verdict == explanation.verdict).map(|Decision { why, .. }| why)
}

/// The gateway has only the sum of the rules, so this looks for where one of them is written.
fn source(context: &Context, record: &Record, why: &Why) -> Result<String> {
    let project = &record.project;
    let own = context.settings(Some(&project.folder))?.network;
    let settings = format!("your settings, in {}", context.dirs.config.join("config.toml").display());
    let (rule, is_denial) = match why {
        Why::Allowed(rule) => (rule, false),
        Why::Denied(rule) => (rule, true),
        Why::Setting => return Ok(format!("{settings}, or the project's --network=host")),
        Why::Udp => return Ok(BUILT_IN.into()),
        Why::Mode(mode) => {
            let is_it = |set: NetMode| json!(set) == json!(mode);
            return Ok(match (project.net.filter(|it| is_it(*it)), own.mode) {
                (Some(flag), _) => format!("--net {}", flag.name()),
                (None, Some(own)) if is_it(own) => format!("mode {}, from {settings}", own.name()),
                (None, None) if is_it(NetMode::default()) => "the default mode".into(),
                _ => "the mode that the project's configuration sets".into(),
            });
        }
    };
    let holds = |allow: &[String], public: &[String], deny: &[String]| {
        let list = if is_denial { deny.into() } else { [allow, public].concat() };
        list.iter().any(|text| text.parse::<Rule>().is_ok_and(|listed| listed == *rule))
    };
    if holds(&own.allow, &own.allow_public, &own.deny) {
        return Ok(settings);
    }
    let profiles = Profiles::personal(&context.dirs);
    for name in &own.profiles {
        let profile = profiles.read(name)?;
        if holds(&profile.allow, &profile.allow_public, &profile.deny) {
            return Ok(format!("your profile {name}, in {}", profiles.path(name)?.display()));
        }
    }
    for (name, text) in &project.profiles {
        let profile = Profiles::team(&project.folder).parse(name, text)?;
        if holds(&profile.allow, &profile.allow_public, &profile.deny) {
            return Ok(format!("the project's profile {name}"));
        }
    }
    let secrets = context.host(&project.folder)?.secrets;
    if let Some((name, _)) = secrets.iter().find(|(_, secret)| holds(&secret.rules, &[], &[])) {
        return Ok(format!("the hosts of the secret {name}"));
    }
    // The settings may have been edited by hand since the box last took them.
    let next = start::next_plan(context, record)?.network;
    let is_current = holds(&next.allow, &next.allow_public, &next.deny);
    Ok(if is_current { PROJECT } else { "a rule that is no longer saved; `lbox up` drops it" }.into())
}
