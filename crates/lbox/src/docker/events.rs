//! `docker events`. No process knows of all boxes, so this watches them.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, SystemTime};

use lbox_base::Result;
use lbox_supervisor::boxes::BoxDir;
use rustix::process::{PidfdFlags, pidfd_open};

use super::container::Container;
use crate::context::Context;
use crate::process::{has_input, loses_reader};

const INTERVAL: Duration = Duration::from_millis(250);

struct Watched {
    container: Container,
    started: Option<SystemTime>,
    /// Readable once it has ended. Asking it instead would keep an idle box from stopping.
    supervisor: Option<OwnedFd>,
}

/// Tells of each action, until nobody reads standard output.
pub fn watch(context: &Context, mut tell: impl FnMut(&Container, &str) -> Result<()>) -> Result<()> {
    let mut known = BTreeMap::new();
    look(context, &mut known, &mut |_, _| Ok(()))?;
    while !loses_reader(io::stdout(), INTERVAL) {
        look(context, &mut known, &mut tell)?;
    }
    Ok(())
}

fn look(
    context: &Context,
    known: &mut BTreeMap<String, Watched>,
    tell: &mut impl FnMut(&Container, &str) -> Result<()>,
) -> Result<()> {
    // A record that cannot be read is for `ps` to report, and not four times a second.
    let with_record = |dir: BoxDir| dir.record().ok().flatten().map(|record| Container::new((dir, record)));
    let present: Vec<_> = BoxDir::all(&context.dirs)?.into_iter().filter_map(with_record).collect();

    for (id, mut watched) in std::mem::take(known) {
        let is_gone = present.iter().all(|container| container.id != id);
        if watched.supervisor.take_if(|supervisor| is_gone || has_input(supervisor)).is_some() {
            tell(&watched.container, "die")?;
            tell(&watched.container, "stop")?;
        }
        if is_gone {
            tell(&watched.container, "destroy")?;
        } else {
            known.insert(id, watched);
        }
    }
    for container in present {
        if !known.contains_key(&container.id) {
            tell(&container, "create")?;
        }
        let new = Watched { container, started: None, supervisor: None };
        let watched = known.entry(new.container.id.clone()).or_insert(new);
        if watched.supervisor.is_none() {
            watched.look_for_start().iter().try_for_each(|action| tell(&watched.container, action))?;
        }
    }
    Ok(())
}

impl Watched {
    fn look_for_start(&mut self) -> &'static [&'static str] {
        let before = self.container.dir.started();
        let pid = self.container.running().ok().flatten().and_then(|running| running.pid());
        self.supervisor = pid.and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        if self.supervisor.is_some() {
            self.started = self.container.dir.started();
            &["start"]
        } else if std::mem::replace(&mut self.started, before) != before {
            // It came and went between two looks.
            &["start", "die", "stop"]
        } else {
            &[]
        }
    }
}
