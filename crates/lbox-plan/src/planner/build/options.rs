//! What each flag of `build.options` means.

use std::collections::BTreeMap;
use std::net::IpAddr;

use devcontainer_schema::parse_size;
use lbox_base::{Report, Result};

use crate::error::Error;
use crate::planner::ledger::Ledger;
use crate::run_args::{self, Flag};
use crate::{Ulimit, values};

/// Flags about how Docker shows and keeps a build, which lbox does well without.
const NEEDLESS: &str = "compress force-rm layers load progress quiet rm";

#[derive(Default)]
pub(in crate::planner) struct BuildOptions {
    /// A Compose file's `dockerfile_inline`.
    pub inline: Option<String>,
    pub args: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub target: Option<String>,
    pub platform: Option<String>,
    /// As written, by name.
    pub contexts: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, SecretSource>,
    pub ssh: bool,
    pub network: Option<String>,
    pub extra_hosts: Vec<(String, Option<IpAddr>)>,
    pub shm_size: Option<u64>,
    pub ulimits: Vec<Ulimit>,
    pub cache_from: Vec<String>,
    pub no_cache: bool,
    pub pull: bool,
}

pub(in crate::planner) enum SecretSource {
    File(String),
    Variable(String),
    /// A Compose file's, looked up already.
    Known(Option<String>),
}

impl BuildOptions {
    pub fn read(words: &[String], ledger: &Ledger<'_>) -> Result<Self> {
        let parsed = run_args::parse(words, &run_args::BUILD)?;
        let mut options = Self::default();
        for Flag { name, value } in parsed.flags {
            let taken = options.take(&name, &value, ledger);
            let taken =
                taken.map_err(|error| Report::from(error).during(format!("build.options --{name}")))?;
            if !taken && !NEEDLESS.split(' ').any(|flag| flag == name) {
                let dashes = if name.chars().count() == 1 { "-" } else { "--" };
                ledger.notice(format!(
                    "build.options: {dashes}{name} is ignored: it has no value, or lbox does not support it"
                ));
            }
        }
        for word in parsed.strays {
            ledger.notice(format!("build.options: `{word}` is ignored: it belongs to no flag"));
        }
        Ok(options)
    }

    /// False if the flag has no effect on the build.
    fn take(&mut self, name: &str, value: &str, ledger: &Ledger<'_>) -> Result<bool, Error> {
        let pair = value.split_once('=');
        match name {
            _ if value.is_empty() => return Ok(false),
            "build-arg" => {
                let (key, given) = match pair {
                    Some((key, given)) => (key, Some(given.into())),
                    None => (value, ledger.build_variable(value)),
                };
                let key = values::variable_name(key)?;
                self.args.extend(given.map(|given| (key, given)));
            }
            "label" => {
                let (key, text) = pair.unwrap_or((value, ""));
                self.labels.insert(key.into(), text.into());
            }
            "build-context" => {
                let (key, place) =
                    pair.filter(|(key, place)| !key.is_empty() && !place.is_empty()).ok_or_else(|| {
                        Error::invalid("context", value, "NAME=FOLDER or NAME=docker-image://REF")
                    })?;
                self.contexts.insert(key.into(), place.into());
            }
            "secret" => self.secrets.extend([secret(value, ledger)?]),
            "ssh" => {
                self.ssh = true;
                if pair.is_some_and(|(_, path)| path != crate::Service::Agent.socket()) {
                    ledger.notice(
                        "build.options: --ssh gives the confirming agent, never a key or socket by path",
                    );
                }
            }
            "target" => self.target = Some(value.into()),
            "platform" => self.platform = Some(value.into()),
            "network" => self.network = Some(value.into()),
            "add-host" => self.extra_hosts.push(values::extra_host(value)?),
            "shm-size" => self.shm_size = Some(parse_size(value)?),
            "ulimit" => {
                let limit = values::ulimit(value)?;
                self.ulimits.retain(|earlier| earlier.name != limit.name);
                self.ulimits.push(limit);
            }
            "cache-from" => self.cache_from.push(value.into()),
            "no-cache" => self.no_cache = values::boolean(value)?,
            // The words are Podman's.
            "pull" if matches!(value, "missing" | "never") => self.pull = false,
            "pull" => self.pull = matches!(value, "always" | "newer") || values::boolean(value)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// `id=ID[,src=FILE|,env=NAME][,type=file|env]`. An id alone is a variable if one is set, else a file.
fn secret(text: &str, ledger: &Ledger<'_>) -> Result<(String, SecretSource), Error> {
    let invalid = || Error::invalid("secret", text, "id=NAME,src=FILE or id=NAME,env=VARIABLE");
    let (mut id, mut source, mut variable, mut kind) = (None, None, None, None);
    for field in text.split(',') {
        match field.split_once('=').filter(|(_, value)| !value.is_empty()).ok_or_else(invalid)? {
            ("id", value) => id = Some(value),
            ("src" | "source", value) => source = Some(value),
            ("env", value) => variable = Some(value),
            ("type", value @ ("file" | "env")) => kind = Some(value),
            _ => return Err(invalid()),
        }
    }
    let id = id.ok_or_else(invalid)?;
    let source = match (variable, source, kind) {
        (Some(name), ..) => SecretSource::Variable(name.into()),
        (_, name, Some("env")) => SecretSource::Variable(name.unwrap_or(id).into()),
        (_, None, None) if ledger.host.variable(id).is_some() => SecretSource::Variable(id.into()),
        (_, path, _) => SecretSource::File(path.unwrap_or(id).into()),
    };
    Ok((id.into(), source))
}

/// The image in a `cacheFrom` entry: a name, or `type=registry,ref=NAME`.
pub(super) fn cache_image(entry: &str, ledger: &Ledger<'_>) -> Option<String> {
    let field = |key| entry.split(',').find_map(|field| field.strip_prefix(key));
    let image = match field("type=") {
        _ if !entry.contains('=') => return Some(entry.into()).filter(|_| !entry.is_empty()),
        Some("registry") | None => field("ref="),
        Some(_) => None,
    };
    if image.is_none() {
        ledger.notice(format!("cacheFrom: {entry} is ignored: only an image in a registry can be a cache"));
    }
    image.map(Into::into)
}
