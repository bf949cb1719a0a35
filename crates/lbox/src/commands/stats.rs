//! `lbox stats`.

use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::HumanBytes;
use lbox_base::{Report, Result};
use lbox_limits::{Meter, Usage};
use lbox_plan::Resources;
use lbox_supervisor::Running;
use rustix::process::Pid;
use serde::Serialize;

use crate::context::Context;
use crate::output;

/// Over which the use of the CPUs is measured.
const INTERVAL: Duration = Duration::from_millis(500);

/// Show the CPU, memory and processes that your running boxes use, beside their limits
#[derive(Debug, Args)]
pub struct Stats {
    /// A name from `lbox ls` [default: every running box]
    pub name: Option<String>,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    whole: Figures,
    /// `cgroup` or `proc`.
    source: &'static str,
    services: Vec<Figures>,
}

/// Only limits that are enforced are given.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Figures {
    name: String,
    /// 100 is one CPU.
    cpu_percent: f64,
    cpu_seconds: f64,
    cpu_limit: Option<f64>,
    memory: u64,
    memory_limit: Option<u64>,
    processes: u64,
    process_limit: Option<u64>,
    oom_kills: Option<u64>,
}

/// The first of two readings.
struct Reading {
    name: String,
    meter: Meter,
    supervisor: Pid,
    usage: Vec<Usage>,
    time: Instant,
}

impl Stats {
    pub fn run(&self, context: &Context) -> Result<()> {
        let boxes = match &self.name {
            Some(name) => vec![context.chosen_box(Some(name))?],
            None => context.boxes()?,
        };
        let mut readings = Vec::new();
        for (dir, record) in boxes {
            match Running::find(&dir)? {
                Some(running) => {
                    readings.extend(self.kept(&record.name, Reading::take(&record.name, &running))?)
                }
                None if self.name.is_some() => {
                    return Err(Report::new(format!("the box {} is stopped", record.name))
                        .or_hint("`lbox up` in its folder starts it"));
                }
                None => {}
            }
        }
        let mut entries = Vec::new();
        for reading in readings {
            thread::sleep(INTERVAL.saturating_sub(reading.time.elapsed()));
            entries.extend(self.kept(&reading.name, reading.complete())?);
        }
        if self.json {
            return output::json(&entries);
        }
        let rows = entries.iter().flat_map(|Entry { whole, services, .. }| {
            let services = services.iter().map(|service| service.row(&format!("{}/", whole.name)));
            [whole.row("")].into_iter().chain(services)
        });
        output::table(["NAME", "CPU", "MEMORY", "PROCESSES", "OOM KILLS"], rows)
    }

    /// Among all boxes, one that cannot be read hides no other.
    fn kept<T>(&self, name: &str, outcome: Result<T>) -> Result<Option<T>> {
        match outcome.map_err(|report| report.during(name)) {
            Err(report) if self.name.is_none() => {
                output::advice(&report);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

impl Reading {
    fn take(name: &str, running: &Running) -> Result<Self> {
        let supervisor =
            running.pid().ok_or_else(|| Report::new("its supervisor cannot be seen from here"))?;
        let meter = running.meter()?;
        Ok(Self {
            name: name.into(),
            usage: meter.read(supervisor)?,
            time: Instant::now(),
            meter,
            supervisor,
        })
    }

    fn complete(&self) -> Result<Entry> {
        let (now, span) = (self.meter.read(self.supervisor)?, self.time.elapsed());
        let figures = |name: &str, limits: &Resources, before: &[Usage], now: &[Usage]| {
            let [before, now]: [Usage; 2] = [before, now].map(|all| all.iter().copied().sum());
            Figures {
                name: name.into(),
                cpu_percent: (now.cpu.saturating_sub(before.cpu).div_duration_f64(span) * 1000.0).round()
                    / 10.0,
                cpu_seconds: now.cpu.as_secs_f64(),
                cpu_limit: limits.millicpus.map(|thousandths| thousandths as f64 / 1000.0),
                memory: now.memory,
                memory_limit: limits.memory,
                processes: now.processes,
                process_limit: limits.processes,
                oom_kills: now.oom_kills,
            }
        };
        let Meter { caps, gauges } = &self.meter;
        let limits = if let [only] = &gauges[..] { &only.limits } else { caps };
        let services = gauges.iter().enumerate().filter_map(|(at, gauge)| {
            Some(figures(gauge.service.as_ref()?, &gauge.limits, &self.usage[at..=at], &now[at..=at]))
        });
        Ok(Entry {
            whole: figures(&self.name, limits, &self.usage, &now),
            source: if gauges.iter().all(|gauge| gauge.cgroup.is_some()) { "cgroup" } else { "proc" },
            services: services.collect(),
        })
    }
}

impl Figures {
    fn row(&self, prefix: &str) -> [String; 5] {
        let of = |used: String, limit: Option<String>| match limit {
            Some(limit) => format!("{used} / {limit}"),
            None => used,
        };
        let (percent, size) = (|number: f64| format!("{number:.0}%"), |bytes| HumanBytes(bytes).to_string());
        [
            format!("{prefix}{}", self.name),
            of(percent(self.cpu_percent), self.cpu_limit.map(|cpus| percent(cpus * 100.0))),
            of(size(self.memory), self.memory_limit.map(size)),
            of(self.processes.to_string(), self.process_limit.map(|count| count.to_string())),
            self.oom_kills.map_or("-".into(), |count| count.to_string()),
        ]
    }
}
