//! The commands that are connected to a supervisor.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use lbox_base::{Channel, Report, Result};
use serde::de::IgnoredAny;

use super::serve::Supervisor;
use crate::compose::{Conductor, Progress};
use crate::protocol::{Request, VERSION};

/// A CLI that is suspended halfway through a message must not hold up the others.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Client {
    pub channel: Channel,
    /// It waits for the services to differ from this.
    known: Option<Progress>,
}

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Known {
    Yes(Request),
    No(IgnoredAny),
}

impl Client {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        let channel = Channel::from(stream);
        channel.set_timeout(Some(PATIENCE))?;
        Ok(Self { channel, known: None })
    }

    pub fn answer(&mut self, supervisor: &mut Supervisor) -> io::Result<()> {
        let Supervisor { description, init, conductor, rootfs, stage, log, engine, limits, .. } = supervisor;
        let (client, conductor) = (&self.channel, conductor.as_mut());
        let (version, request) = client.receive::<(u32, Known)>()?;
        let (VERSION, Known::Yes(request)) = (version, request) else {
            let report = Report::new("another version of lbox started this box")
                .or_hint("run `lbox stop`, then try again");
            return client.send(&Err::<(), _>(report));
        };
        match request {
            Request::Describe => client.send(&Ok::<_, Report>(description)),
            Request::Session => self.hand_over(init.session()),
            Request::Remember(state) => {
                description.state = state;
                client.send(&Ok::<_, Report>(()))
            }
            Request::Mount(tool) => client.send(&rootfs.tools.mount(stage, tool)),
            Request::Amend(amendment) => {
                let plan = &mut description.plan;
                (plan.container_env, plan.remote_env) = (amendment.container_env, amendment.remote_env);
                description.state.probed = None;
                client.send(&rootfs.trust(plan, &amendment.certificates))
            }
            Request::Services(None) => {
                let without = || Progress { services: Vec::new(), outcome: Some(Ok(())) };
                client.send(&Ok::<_, Report>(conductor.map_or_else(without, |it| it.progress())))
            }
            Request::Services(known) => {
                self.known = known;
                Ok(())
            }
            Request::ServiceTroubles => {
                client.send(&Ok::<_, Report>(conductor.map(|it| it.troubles(log)).unwrap_or_default()))
            }
            Request::ServiceSession(name) => self.hand_over(match conductor {
                Some(conductor) => conductor.session(&name, init),
                None => Err(Report::new("this box has no Compose services").or_hint("leave --service out")),
            }),
            Request::Meter => {
                client.send(&Ok::<_, Report>(limits.meter(init, engine.as_ref(), conductor.as_deref())))
            }
            Request::LimitsReached => client.send(&Ok::<_, Report>(limits.untold(log))),
            Request::StopDelay => {
                client.send(&Ok::<_, Report>(conductor.map(|it| it.stop_limit()).unwrap_or_default()))
            }
        }
    }

    /// Answers it, if it waits for a change that has come.
    pub fn update(&mut self, conductor: &Conductor) -> io::Result<()> {
        match self.known.take_if(|known| *known != conductor.progress()) {
            Some(_) => self.channel.send(&Ok::<_, Report>(conductor.progress())),
            None => Ok(()),
        }
    }

    fn hand_over(&self, session: Result<Channel>) -> io::Result<()> {
        match session {
            Ok(session) => self.channel.send_with(&Ok::<_, Report>(()), &[session.as_fd()]),
            Err(report) => self.channel.send(&Err::<(), _>(report)),
        }
    }
}
