//! Resource limits of the `ulimit` kind.

use lbox_base::{Context, Report, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Limit {
    /// As Docker's `--ulimit` names it.
    pub name: String,
    pub soft: u64,
    pub hard: u64,
}

impl Limit {
    /// What Docker and Podman give, where the host allows it.
    pub fn open_files() -> Self {
        Self { name: "nofile".into(), soft: 1 << 20, hard: 1 << 20 }
    }

    /// The most that can be had. Only host root can raise a hard limit.
    pub fn ceiling(&self) -> Result<u64> {
        Ok(getrlimit(self.resource()?).maximum.unwrap_or(u64::MAX))
    }

    /// Sets the limit for this process, or as much of it as the ceiling leaves.
    pub fn apply(&self) -> Result<()> {
        let hard = self.hard.min(self.ceiling()?);
        let finite = |value| Some(value).filter(|value| *value != u64::MAX);
        setrlimit(self.resource()?, Rlimit { current: finite(self.soft.min(hard)), maximum: finite(hard) })
            .with_context(|| format!("cannot set the limit {}", self.name))
    }

    fn resource(&self) -> Result<Resource> {
        Ok(match self.name.as_str() {
            "as" => Resource::As,
            "core" => Resource::Core,
            "cpu" => Resource::Cpu,
            "data" => Resource::Data,
            "fsize" => Resource::Fsize,
            "locks" => Resource::Locks,
            "memlock" => Resource::Memlock,
            "msgqueue" => Resource::Msgqueue,
            "nice" => Resource::Nice,
            "nofile" => Resource::Nofile,
            "nproc" => Resource::Nproc,
            "rss" => Resource::Rss,
            "rtprio" => Resource::Rtprio,
            "rttime" => Resource::Rttime,
            "sigpending" => Resource::Sigpending,
            "stack" => Resource::Stack,
            name => {
                return Err(Report::new(format!("there is no ulimit {name:?}"))
                    .or_hint("`man 2 setrlimit` lists them"));
            }
        })
    }
}
