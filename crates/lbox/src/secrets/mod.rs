//! Secrets that a box can use and never holds.
//!
//! The planner learns only names, placeholders and hosts. The values, and the key of the box's
//! certificate authority, go from here to the gateway.

pub mod command;
mod host_cas;
mod live;
pub mod passphrase;
mod store;
mod value;

use std::collections::BTreeMap;
use std::path::Path;

use lbox_base::stored::Stored;
use lbox_base::{Dirs, Result};
use lbox_net::{Authority, Secret, Secrets};
use lbox_plan::{Host, ManagedSecret, Plan};
use lbox_supervisor::boxes::{BoxDir, Record};
use lbox_supervisor::{CA_BUNDLE, CA_VARIABLES};
pub use live::apply;
use serde::{Deserialize, Serialize};
pub use store::{Source, Store};
pub use value::{Value, check_name, parse_host};

use crate::context::reach::Reach;
use crate::output;

const AUTHORITY_FILE: &str = "authority.json";

/// What commands have printed, by command, so that none asks for a password twice.
pub type Printed = BTreeMap<Vec<String>, Value>;

#[derive(Serialize, Deserialize)]
struct AuthorityFile {
    authority: Authority,
}

impl Stored for AuthorityFile {
    const VERSION: u32 = 1;
}

/// What the planner may know.
pub fn managed(dirs: &Dirs, project: &Path) -> Result<BTreeMap<String, ManagedSecret>> {
    let entries = Store::in_force(dirs, project)?.into_iter().map(|(name, entry)| {
        let rules = entry.hosts.iter().map(|host| with_port(&host.to_string())).collect();
        (name, ManagedSecret { placeholder: entry.placeholder, rules })
    });
    Ok(entries.collect())
}

/// A secret's host stands for its HTTPS port, while a rule without a port would open them all.
fn with_port(host: &str) -> String {
    match host.matches(':').count() {
        0 => format!("{host}:443"),
        2.. if !host.starts_with('[') => format!("[{host}]:443"),
        _ => host.into(),
    }
}

/// Leads programs to the added certificates, if there are any. The project's own values win.
pub fn add_variables(host: &Host, plan: &mut Plan) {
    if host.secrets.is_empty() && host_cas::extra(host).is_empty() {
        return;
    }
    let siblings = plan.compose.iter_mut().flat_map(|compose| &mut compose.siblings);
    for env in siblings.map(|sibling| &mut sibling.env).chain([&mut plan.container_env]) {
        for name in CA_VARIABLES {
            env.entry(name.into()).or_insert_with(|| CA_BUNDLE.into());
        }
    }
}

/// What the box must trust beyond its image, as PEM.
pub fn certificates(host: &Host, secrets: Option<&Secrets>) -> String {
    host_cas::extra(host) + secrets.map_or("", |secrets| secrets.authority.certificate_pem())
}

/// The certificate of the box's authority, if it has ever had a secret.
pub fn own_certificate(dir: &BoxDir) -> Option<String> {
    Some(AuthorityFile::load(&dir.path().join(AUTHORITY_FILE)).ok()??.authority.certificate_pem().into())
}

/// Gives `None` for a box without secrets. One whose command fails is left out, with a notice.
/// Hold the box's lock meanwhile.
pub fn for_gateway(host: &Host, record: &Record, printed: &mut Printed) -> Result<Option<Secrets>> {
    let entries = Store::in_force(&host.dirs, &record.project.folder)?;
    if entries.is_empty() {
        return Ok(None);
    }
    // A new box has no record on disk yet.
    let mut reach = Reach::of_boxes(&host.dirs);
    reach.0.extend(record.places().cloned());
    let mut secrets = Vec::new();
    for (name, entry) in entries {
        match value_of(entry.source, &reach, printed) {
            Ok(value) => {
                let (placeholder, value) = (entry.placeholder, value.reveal().into());
                secrets.push(Secret { name, placeholder, value, hosts: entry.hosts });
            }
            Err(report) => output::advice(
                &report
                    .during(format!("the secret {name} has no value"))
                    .or_hint("mend its command, then run `lbox stop` and `lbox up`"),
            ),
        }
    }
    let authority = authority(&BoxDir::of_project(&host.dirs, &record.project))?;
    Ok(Some(Secrets { authority, secrets, host_cas: host_cas::all(host, &reach) }))
}

fn value_of(source: Source, reach: &Reach, printed: &mut Printed) -> Result<Value> {
    match source {
        Source::Value(value) => Ok(value),
        Source::Command(argv) => {
            let value = printed.remove(&argv).map_or_else(|| command::run(&argv, reach), Ok)?;
            Ok(printed.entry(argv).or_insert(value).clone())
        }
    }
}

/// It lasts as long as the box, whose programs read their certificates only once.
fn authority(dir: &BoxDir) -> Result<Authority> {
    let path = dir.path().join(AUTHORITY_FILE);
    if let Some(file) = AuthorityFile::load(&path)? {
        return Ok(file.authority);
    }
    let file = AuthorityFile { authority: Authority::generate()? };
    Dirs::create_private(&dir.path())?;
    file.save(&path).map(|()| file.authority)
}
