//! Asking systemd for a delegated scope. It removes one by itself when the last process has gone.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use lbox_base::{Context, Report, Result};
use lbox_plan::Resources;
use lbox_runtime::Worker;
use zbus::MatchRule;
use zbus::blocking::MessageIterator;
use zbus::blocking::connection::Builder;
use zbus::zvariant::{OwnedObjectPath, Value};

use crate::claim::own_cgroup;

const SERVICE: &str = "org.freedesktop.systemd1";
const OBJECT: &str = "/org/freedesktop/systemd1";
const INTERFACE: &str = "org.freedesktop.systemd1.Manager";
const PATIENCE: Duration = Duration::from_secs(10);

/// The user's own systemd, or for root the system's.
#[derive(Debug)]
pub(crate) struct Manager {
    bus: PathBuf,
}

#[derive(Debug)]
pub(crate) struct Request {
    unit: String,
    worker: Worker,
}

impl Manager {
    /// It goes by no variable: cron and `sudo` set none, and a nested session has a bus without systemd.
    pub fn find() -> Result<Self> {
        if !Path::new("/run/systemd/system").is_dir() {
            return Err(Report::new("this computer runs no systemd, and no cgroup is delegated to you")
                .or_hint("as a user other than root, run lbox below a cgroup that you own, which has no process itself"));
        }
        let uid = rustix::process::geteuid().as_raw();
        let home = PathBuf::from(format!("/run/user/{uid}"));
        let bus = if uid == 0 { "/run/dbus/system_bus_socket".into() } else { home.join("bus") };
        if bus.exists() {
            Ok(Self { bus })
        } else if uid == 0 || home.join("systemd").exists() {
            Err(Report::new(format!("systemd cannot be reached, as {} is missing", bus.display()))
                .or_hint("install D-Bus, on Debian and Ubuntu with `sudo apt install dbus-user-session`, and log in again"))
        } else {
            Err(Report::new("your systemd user manager does not run")
                .or_hint(format!("log in without su or sudo, or run `sudo loginctl enable-linger {uid}`")))
        }
    }

    /// Asks for a scope around this process. zbus starts threads, so a child does the talking.
    pub fn ask(self, unit: &str, title: &str, caps: &Resources, stop_signal: i32) -> Result<Request> {
        let mut properties = vec![
            ("Description", Value::from(title.to_owned())),
            ("PIDs", vec![std::process::id()].into()),
            ("Delegate", true.into()),
            ("KillSignal", stop_signal.into()),
            ("CollectMode", "inactive-or-failed".into()),
        ];
        // systemd's own default suits the size of the computer, so it gives way only to the user's choice.
        if caps.processes != Some(Resources::DEFAULT_PROCESSES) {
            properties.push(("TasksMax", u64::MAX.into()));
        }
        let name = unit.to_owned();
        let worker = Worker::spawn(|_| {
            let (sender, answer) = mpsc::channel();
            let talk = move || sender.send(self.start(&name, &properties));
            thread::Builder::new().spawn(talk).context("cannot start a thread")?;
            let ended = answer.recv_timeout(PATIENCE).map_err(|_| Report::new("it does not answer"))?;
            ended.map_err(|error| Report::new(error.to_string()))
        })?;
        Ok(Request { unit: unit.into(), worker })
    }

    /// Gives systemd's word for how the job ended.
    fn start(&self, unit: &str, properties: &[(&str, Value<'_>)]) -> zbus::Result<String> {
        let bus = Builder::address(format!("unix:path={}", self.bus.display()).as_str())?.build()?;
        let rule = MatchRule::builder().msg_type(zbus::message::Type::Signal).sender(SERVICE)?;
        let rule = rule.interface(INTERFACE)?.member("JobRemoved")?.build();
        let ends = MessageIterator::for_match_rule(rule, &bus, None)?;
        let no_others: &[(&str, &[(&str, Value<'_>)])] = &[];
        let arguments = (unit, "fail", properties, no_others);
        bus.call_method(Some(SERVICE), OBJECT, Some(INTERFACE), "StartTransientUnit", &arguments)?;
        for end in ends {
            let (_, _, of, result): (u32, OwnedObjectPath, String, String) = end?.body().deserialize()?;
            if of == unit {
                return Ok(result);
            }
        }
        Err(zbus::Error::Failure("the bus has closed".into()))
    }
}

impl Request {
    /// Gives the scope's folder.
    pub fn wait(self) -> Result<PathBuf> {
        let arrive = || {
            let (result, folder) = (self.worker.result::<String>()?, own_cgroup()?);
            if folder.ends_with(&self.unit) {
                return Ok(folder);
            }
            Err(Report::new(format!("its job ended as {result:?}")))
        };
        arrive().map_err(|report| {
            report.during("systemd made no scope").or_hint("`journalctl --user --lines 20` may say why")
        })
    }
}
