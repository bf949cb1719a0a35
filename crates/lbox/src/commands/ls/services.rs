//! `lbox ls --service`.

use std::collections::BTreeSet;

use lbox_base::{Report, Result};
use lbox_supervisor::boxes::Record;
use lbox_supervisor::{Health, Running, ServiceState, ServiceStatus};
use serde::Serialize;

use crate::context::Context;
use crate::output;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(rename = "box")]
    box_name: String,
    service: String,
    is_dev_container: bool,
    status: &'static str,
    health: Option<&'static str>,
    exit_status: Option<u8>,
    restarts: u32,
    image: String,
}

pub fn list(context: &Context, wanted: Option<&str>, as_json: bool) -> Result<()> {
    let mut entries = Vec::new();
    for (dir, record) in context.boxes()?.into_iter().filter(|(_, record)| record.service.is_some()) {
        // A box that stops just now must hide no other.
        let live =
            Running::find(&dir)?.and_then(|running| running.services().inspect_err(output::advice).ok());
        let live = live.unwrap_or_default();
        for (service, image) in record.services() {
            entries.push(Entry::new(&record, service, image, live.iter().find(|it| it.name == *service)));
        }
    }
    if let Some(name) = wanted {
        keep_named(&mut entries, name)?;
    }
    if as_json {
        return output::json(&entries);
    }
    output::table(["BOX", "SERVICE", "STATUS", "RESTARTS", "IMAGE"], entries.into_iter().map(Entry::row))
}

fn keep_named(entries: &mut Vec<Entry>, name: &str) -> Result<()> {
    let known: BTreeSet<_> = entries.iter().map(|entry| entry.service.as_str()).collect();
    if !known.contains(name) {
        let hint = if known.is_empty() {
            "none of your boxes is a Compose project".into()
        } else {
            format!("their services are {}", Vec::from_iter(known).join(", "))
        };
        return Err(Report::new(format!("no box has a service called {name:?}")).or_hint(hint));
    }
    entries.retain(|entry| entry.service == name);
    Ok(())
}

impl Entry {
    fn new(record: &Record, service: &str, image: &str, live: Option<&ServiceStatus>) -> Self {
        let (status, health, exit_status) = match live.map(|live| &live.state) {
            None => ("stopped", None, None),
            Some(ServiceState::Waiting) => ("waiting", None, None),
            Some(ServiceState::Running { health }) => ("running", *health, None),
            Some(ServiceState::Restarting) => ("restarting", None, None),
            Some(ServiceState::Exited { status }) => ("exited", None, Some(*status)),
            Some(ServiceState::Failed { .. }) => ("failed", None, None),
        };
        Self {
            box_name: record.name.clone(),
            service: service.into(),
            is_dev_container: record.service.as_deref() == Some(service),
            status,
            health: health.map(|health| match health {
                Health::Starting => "starting",
                Health::Healthy => "healthy",
                Health::Unhealthy => "unhealthy",
            }),
            exit_status,
            restarts: live.map_or(0, |live| live.restarts),
            image: image.into(),
        }
    }

    fn row(self) -> [String; 5] {
        let detail = self.health.map(String::from).or(self.exit_status.map(|status| status.to_string()));
        let status = detail.map_or(self.status.into(), |detail| format!("{} ({detail})", self.status));
        [self.box_name, self.service, status, self.restarts.to_string(), self.image]
    }
}
