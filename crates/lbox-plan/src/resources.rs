//! Limits on memory, CPU and processes, and how Docker's flags spell them.

use std::collections::BTreeMap;

use devcontainer_schema::parse_size;
use lbox_base::{Report, Result};
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// As in Docker.
const LEAST_MEMORY: u64 = 6 << 20;
/// The init's own threads count too.
const LEAST_PROCESSES: u64 = 16;
/// All that Linux has ids for.
const MOST_PROCESSES: u64 = 1 << 22;
const MOST_MILLICPUS: u64 = 1 << 30;
const DEFAULT_CPU_PERIOD: u64 = 100_000;

/// `None` is no limit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    /// In bytes.
    pub memory: Option<u64>,
    /// Beyond `memory`. `None` is as much again, and `u64::MAX` any amount.
    pub swap: Option<u64>,
    pub millicpus: Option<u64>,
    /// Against the 1024 of each other container in the box.
    pub cpu_shares: Option<u64>,
    /// Such as `0-2,5`.
    pub cpuset: Option<String>,
    /// Threads count as well.
    pub processes: Option<u64>,
}

impl Resources {
    /// For a whole box, unless the user's settings say otherwise.
    pub const DEFAULT_PROCESSES: u64 = 8192;
    pub(crate) const FLAGS: [&str; 8] = [
        "cpu-period",
        "cpu-quota",
        "cpu-shares",
        "cpus",
        "cpuset-cpus",
        "memory",
        "memory-swap",
        "pids-limit",
    ];

    /// The values of [`Self::FLAGS`], by name.
    pub(crate) fn from_flags(flags: &BTreeMap<String, String>) -> Result<Self> {
        fn read<T>(
            flags: &BTreeMap<String, String>,
            name: &str,
            parse: impl Fn(&str) -> Result<Option<T>, Error>,
        ) -> Result<Option<T>> {
            let parsed = flags.get(name).map_or(Ok(None), |text| parse(text));
            parsed.map_err(|error| Report::from(error).during(format!("--{name}")))
        }
        let memory = read(flags, "memory", memory)?;
        let period = read(flags, "cpu-period", count)?.unwrap_or(DEFAULT_CPU_PERIOD);
        let quota = read(flags, "cpu-quota", count)?.map(|quota| quota.saturating_mul(1000) / period);
        Ok(Self {
            memory,
            swap: read(flags, "memory-swap", |text| swap(text, memory))?,
            millicpus: read(flags, "cpus", cpus)?.or(quota.map(|quota| quota.clamp(10, MOST_MILLICPUS))),
            cpu_shares: read(flags, "cpu-shares", count)?,
            cpuset: read(flags, "cpuset-cpus", cpuset)?,
            processes: read(flags, "pids-limit", processes)?,
        })
    }

    /// What holds for a container that lies within `caps`.
    #[must_use]
    pub fn within(&self, caps: &Self) -> Self {
        let lower = |own: Option<u64>, cap| own.into_iter().chain(cap).min();
        Self {
            memory: lower(self.memory, caps.memory),
            millicpus: lower(self.millicpus, caps.millicpus),
            processes: lower(self.processes, caps.processes),
            ..self.clone()
        }
    }

    /// The names of the limits that are higher in `new`, or gone.
    pub(crate) fn raised_by(&self, new: &Self) -> impl Iterator<Item = &'static str> {
        let pairs = self.amounts().into_iter().zip(new.amounts());
        pairs.filter_map(|((name, old), (_, new))| (new.unwrap_or(u64::MAX) > old?).then_some(name))
    }

    /// The names of the limits that ask for more than `caps` leave.
    pub(crate) fn beyond(&self, caps: &Self) -> impl Iterator<Item = &'static str> {
        let pairs = self.amounts().into_iter().zip(caps.amounts());
        pairs.filter_map(|((name, own), (_, cap))| (own? > cap?).then_some(name))
    }

    /// By their keys in the settings.
    fn amounts(&self) -> [(&'static str, Option<u64>); 3] {
        [("memory", self.memory), ("cpus", self.millicpus), ("processes", self.processes)]
    }
}

pub(crate) fn memory(text: &str) -> Result<Option<u64>, Error> {
    match parse_size(text)? {
        0 => Ok(None),
        1..LEAST_MEMORY => {
            Err(Error::invalid("memory limit", text, "6m or more, with its unit, or 0 for none"))
        }
        bytes => Ok(Some(bytes)),
    }
}

/// Docker's number is memory and swap together.
fn swap(text: &str, memory: Option<u64>) -> Result<Option<u64>, Error> {
    if text == "-1" {
        return Ok(Some(u64::MAX));
    }
    let invalid = || Error::invalid("swap limit", text, "a memory limit too, and make this one no lower");
    let both = Some(parse_size(text)?).filter(|both| *both > 0);
    both.map(|both| memory.and_then(|memory| both.checked_sub(memory)).ok_or_else(invalid)).transpose()
}

pub(crate) fn cpus(text: &str) -> Result<Option<u64>, Error> {
    let thousandths = text.parse::<f64>().ok().and_then(|cpus| format!("{:.0}", cpus * 1000.0).parse().ok());
    match thousandths {
        Some(0) if text.parse() == Ok(0.0) => Ok(None),
        Some(millicpus @ 10..=MOST_MILLICPUS) => Ok(Some(millicpus)),
        _ => Err(Error::invalid("number of CPUs", text, "0.01 or more, such as 1.5, or 0 for no limit")),
    }
}

pub(crate) fn processes(text: &str) -> Result<Option<u64>, Error> {
    Ok(count(text)?.map(|count| count.clamp(LEAST_PROCESSES, MOST_PROCESSES)))
}

fn count(text: &str) -> Result<Option<u64>, Error> {
    match text {
        "0" | "-1" => Ok(None),
        _ => match text.parse() {
            Ok(count @ 1..) => Ok(Some(count)),
            _ => Err(Error::invalid("limit", text, "a whole number, or 0 for none")),
        },
    }
}

fn cpuset(text: &str) -> Result<Option<String>, Error> {
    let is_range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        matches!((first.parse::<u16>(), last.parse()), (Ok(first), Ok(last)) if first <= last)
    };
    if !text.split(',').all(is_range) {
        return Err(Error::invalid("list of CPUs", text, "numbers and ranges, such as 0-2,5"));
    }
    Ok(Some(text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(flags: &str) -> Result<Resources> {
        let pairs = flags.split(' ').filter_map(|flag| flag.split_once('='));
        Resources::from_flags(&pairs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn flags_mean_what_they_do_in_docker() {
        let none = Resources::default;
        for (flags, expected) in [
            ("memory=1g", Resources { memory: Some(1 << 30), ..none() }),
            ("memory=1g memory-swap=1g", Resources { memory: Some(1 << 30), swap: Some(0), ..none() }),
            ("memory-swap=-1", Resources { swap: Some(u64::MAX), ..none() }),
            ("cpus=.5", Resources { millicpus: Some(500), ..none() }),
            ("cpu-quota=50000 cpu-period=25000", Resources { millicpus: Some(2000), ..none() }),
            ("cpuset-cpus=0-2,5", Resources { cpuset: Some("0-2,5".into()), ..none() }),
            ("pids-limit=1", Resources { processes: Some(LEAST_PROCESSES), ..none() }),
            ("memory=0 memory-swap=0 cpus=0.0 pids-limit=-1 cpu-quota=-1 cpu-period=0 cpu-shares=0", none()),
        ] {
            assert_eq!(read(flags), Ok(expected), "{flags}");
        }
    }

    #[test]
    fn a_bad_value_names_its_flag() {
        let bad = "memory=512 memory=lots memory-swap=1g cpus=-1 cpus=NaN cpus=inf cpus=0.0001 cpus=1e30 \
                   pids-limit=-2 cpu-period=00 cpuset-cpus=3-1 cpuset-cpus=0,,1";
        for flag in bad.split(' ') {
            let name = flag.split('=').next().unwrap();
            assert!(read(flag).unwrap_err().message.starts_with(&format!("--{name}: ")), "{flag}");
        }
    }
}
