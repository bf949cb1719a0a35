//! `lbox ssh-agent`.

use std::time::Duration;

use clap::Args;
use lbox_agent::broker::{self, Options};
use lbox_agent::{Broker, console};
use lbox_base::Result;

use crate::context::Context;
use crate::{agent, output};

/// Answer the boxes' requests for SSH signatures in this terminal
///
/// Without this console, lbox asks on the desktop, or denies if there is none.
#[derive(Debug, Args)]
pub struct SshAgent {
    /// Run the broker in the foreground with no console, as a service does
    #[arg(long, group = "mode")]
    daemon: bool,
    /// How long the daemon waits for an answer before it denies
    #[arg(long, value_name = "SECONDS", requires = "daemon", value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: Option<u64>,
    /// Keep the broker running, and print the socket that puts a program on the host behind the same prompts
    #[arg(long, group = "mode")]
    socket: bool,
    /// End the broker, and with it every timed approval and unlocked key
    #[arg(long, group = "mode")]
    stop: bool,
}

impl SshAgent {
    pub fn run(&self, context: &Context) -> Result<()> {
        let places = agent::places(context);
        if self.socket {
            Broker::connect_or_start(&places, agent::broker_command)?.stay()?;
            return output::line(places.host_socket().display());
        }
        if self.stop {
            return Broker::connect(&places)?.map_or(Ok(()), Broker::stop);
        }
        if self.daemon {
            let timeout = self.timeout.map_or(Options::default().timeout, Duration::from_secs);
            return serve(context, Options { stay: true, timeout });
        }
        console::run(&places, agent::broker_command)
    }
}

pub fn serve(context: &Context, options: Options) -> Result<()> {
    let _ = rustix::thread::set_name(c"lbox-broker");
    broker::run(&agent::places(context), &context.dirs, &context.user.home, options)
}
