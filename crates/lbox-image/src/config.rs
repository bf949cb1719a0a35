//! How an image asks to be run, and how registries spell that.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// All of it is untrusted text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    pub user: Option<String>,
    /// As `NAME=value`.
    pub env: Vec<String>,
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    pub working_dir: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub volumes: Vec<String>,
    pub stop_signal: Option<String>,
    /// As `80/tcp`.
    pub exposed_ports: Vec<String>,
    /// Instructions for a build that starts from this image.
    pub on_build: Vec<String>,
    pub shell: Option<Vec<String>>,
    pub healthcheck: Option<Healthcheck>,
    pub author: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Healthcheck {
    /// Starts with `NONE`, `CMD` or `CMD-SHELL`.
    pub test: Vec<String>,
    pub interval: Option<Duration>,
    pub timeout: Option<Duration>,
    pub start_period: Option<Duration>,
    pub start_interval: Option<Duration>,
    pub retries: Option<u32>,
}

/// Docker writes an unset field as `null` or as an empty string.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct RunConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    env: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    entrypoint: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cmd: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    working_dir: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    volumes: Option<BTreeMap<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stop_signal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exposed_ports: Option<BTreeMap<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_build: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shell: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    healthcheck: Option<RunHealthcheck>,
}

/// Times are in nanoseconds, and zero is unset.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct RunHealthcheck {
    test: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_unset")]
    interval: i64,
    #[serde(skip_serializing_if = "is_unset")]
    timeout: i64,
    #[serde(skip_serializing_if = "is_unset")]
    start_period: i64,
    #[serde(skip_serializing_if = "is_unset")]
    start_interval: i64,
    #[serde(skip_serializing_if = "is_unset")]
    retries: i64,
}

fn is_unset(number: &i64) -> bool {
    *number == 0
}

impl RunConfig {
    /// The author lies beside these fields, not among them.
    pub fn into_config(self, author: Option<String>) -> Config {
        let set = |text: Option<String>| text.filter(|text| !text.is_empty());
        Config {
            user: set(self.user),
            env: self.env.unwrap_or_default(),
            entrypoint: self.entrypoint.unwrap_or_default(),
            cmd: self.cmd.unwrap_or_default(),
            working_dir: set(self.working_dir),
            labels: self.labels.unwrap_or_default(),
            volumes: self.volumes.unwrap_or_default().into_keys().collect(),
            stop_signal: set(self.stop_signal),
            exposed_ports: self.exposed_ports.unwrap_or_default().into_keys().collect(),
            on_build: self.on_build.unwrap_or_default(),
            shell: self.shell.filter(|shell| !shell.is_empty()),
            healthcheck: self.healthcheck.map(Healthcheck::from),
            author: set(author),
        }
    }
}

impl From<Config> for RunConfig {
    fn from(config: Config) -> Self {
        let list = |list: Vec<String>| (!list.is_empty()).then_some(list);
        let keys = |keys| Some(list(keys)?.into_iter().map(|key| (key, json!({}))).collect());
        Self {
            user: config.user,
            env: list(config.env),
            entrypoint: list(config.entrypoint),
            cmd: list(config.cmd),
            working_dir: config.working_dir,
            labels: Some(config.labels),
            volumes: keys(config.volumes),
            stop_signal: config.stop_signal,
            exposed_ports: keys(config.exposed_ports),
            on_build: list(config.on_build),
            shell: config.shell,
            healthcheck: config.healthcheck.map(RunHealthcheck::from),
        }
    }
}

impl From<RunHealthcheck> for Healthcheck {
    fn from(check: RunHealthcheck) -> Self {
        let time = |nanos: i64| (nanos > 0).then(|| Duration::from_nanos(nanos.unsigned_abs()));
        Self {
            test: check.test.unwrap_or_default(),
            interval: time(check.interval),
            timeout: time(check.timeout),
            start_period: time(check.start_period),
            start_interval: time(check.start_interval),
            retries: check.retries.try_into().ok().filter(|retries| *retries > 0),
        }
    }
}

impl From<Healthcheck> for RunHealthcheck {
    fn from(check: Healthcheck) -> Self {
        let nanos =
            |time: Option<Duration>| time.unwrap_or_default().as_nanos().try_into().unwrap_or(i64::MAX);
        Self {
            test: Some(check.test),
            interval: nanos(check.interval),
            timeout: nanos(check.timeout),
            start_period: nanos(check.start_period),
            start_interval: nanos(check.start_interval),
            retries: check.retries.unwrap_or_default().into(),
        }
    }
}
