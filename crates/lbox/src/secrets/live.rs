//! Brings a running box up to date with the secrets on disk.

use std::collections::BTreeMap;

use lbox_base::Result;
use lbox_net::Secrets;
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_supervisor::{Amendment, CA_BUNDLE, Running};

use super::Printed;
use super::store::PLACEHOLDER_PREFIX;
use crate::context::Context;
use crate::{output, start};

/// Tells whether the box runs.
pub fn apply(context: &Context, dir: &BoxDir, record: &Record, printed: &mut Printed) -> Result<bool> {
    // A box that is starting may have read the secrets already.
    let _lock = start::lock(dir)?;
    let Some(running) = Running::find(dir)? else { return Ok(false) };
    let host = context.host(&record.project.folder)?;
    let secrets = super::for_gateway(&host, record, printed)?;
    let certificates = super::certificates(&host, secrets.as_ref());
    let secrets = match secrets {
        Some(secrets) => secrets,
        None => Secrets { authority: super::authority(dir)?, secrets: Vec::new(), host_cas: String::new() },
    };

    let now = running.describe()?.plan;
    let held = || now.container_env.values().chain(now.remote_env.values().flatten());
    for secret in secrets.secrets.iter().filter(|secret| held().any(|text| text.contains(&secret.value))) {
        output::notice(format!(
            "the box {} already holds the value of {} in a variable; consider replacing that token",
            record.name, secret.name
        ));
    }
    // First, so that a secret is withdrawn even if the box can no longer be planned.
    running.gateway()?.set_secrets(secrets)?;

    start::refresh_network(context, dir, record)?;
    let next = start::next_plan(context, record)?;
    let amendment = Amendment {
        container_env: follow(now.container_env, next.container_env, |text| is_ours(text)),
        remote_env: follow(now.remote_env, next.remote_env, |text| text.as_deref().is_some_and(is_ours)),
        certificates,
    };
    running.amend(amendment)?.iter().for_each(output::notice);
    Ok(true)
}

fn is_ours(text: &str) -> bool {
    text == CA_BUNDLE || text.contains(PLACEHOLDER_PREFIX)
}

/// Every other variable stays as the box was started, perhaps from another shell or without its grants.
fn follow<T>(
    mut now: BTreeMap<String, T>,
    next: BTreeMap<String, T>,
    is_ours: impl Fn(&T) -> bool,
) -> BTreeMap<String, T> {
    now.retain(|_, value| !is_ours(value));
    now.extend(next.into_iter().filter(|(_, value)| is_ours(value)));
    now
}
