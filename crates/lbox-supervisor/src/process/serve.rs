//! The supervisor's life once the box runs.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use lbox_audit::Event;
use lbox_base::{Channel, Context, Dirs, Result};
use lbox_runtime::container::Init;
use lbox_runtime::fs::Stage;
use lbox_runtime::ids::Namespaces;
use lbox_runtime::init::STOP_GRACE;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, WaitOptions, wait};

use super::clients::Client;
use super::idle::{CHECK_INTERVAL, IdleWatch};
use super::log::Log;
use crate::boxes::BoxDir;
use crate::compose::Conductor;
use crate::compose::network::Network;
use crate::engine::{Engine, Surroundings};
use crate::limits::Limits;
use crate::protocol::{Description, Errand};
use crate::rootfs::Rootfs;

#[derive(Debug)]
pub(super) struct Supervisor {
    pub dirs: Dirs,
    pub name: String,
    pub dir: BoxDir,
    pub description: Description,
    pub init: Init,
    pub stage: Stage,
    pub rootfs: Rootfs,
    pub log: Log,
    pub signals: SignalFd,
    pub control: UnixListener,
    pub steward: Channel,
    pub namespaces: Namespaces,
    pub engine: Option<Engine>,
    pub conductor: Option<Conductor>,
    pub limits: Limits,
    /// The command of a throw-away box, which ends with it.
    pub caller: Option<Channel>,
    pub _held: (File, Option<Network>),
}

/// What systemd sends to all of the box's processes at shutdown. The others ignore it, so they are stopped
/// in order, and still have the gateway and the git guard meanwhile.
pub(super) const SCOPE_STOP: Signal = Signal::SIGURG;

pub(super) fn catch_signals() -> Result<SignalFd> {
    let signals = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, SCOPE_STOP]);
    signals.thread_block().context("cannot block signals")?;
    SignalFd::with_flags(&signals, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)
        .context("cannot catch signals")
}

impl Supervisor {
    pub fn serve(mut self) -> Result<()> {
        let reason = self.serve_until_stop();
        if self.dir.is_run() {
            return self.throw_away();
        }
        self.limits.limiter.drop_alarm();
        // From here on, others find the box stopped, and wait for this process to end.
        let _ = rustix::net::shutdown(&self.control, rustix::net::Shutdown::Both);
        let deadline = Instant::now() + STOP_GRACE + Duration::from_secs(1);
        let stop = |init: &Init| init.stop().ok().map(|()| init.pid);
        // Among services, the dev container waits its turn.
        let mut stopping = Vec::from_iter(self.conductor.is_none().then(|| stop(&self.init)).flatten());
        if let Some(engine) = &self.engine {
            engine.stop_containers(STOP_GRACE);
            stopping.extend(engine.init().and_then(stop));
        }
        self.stop_services(&mut stopping);
        self.await_ends(stopping, deadline);
        // The gateway ends with this process, and what it has gathered would be lost.
        let _ = crate::gateway::connect(&self.dir).and_then(|gateway| gateway.flush_record());
        if let Err(report) = lbox_audit::append(&self.dir.audit(), &Event::Stopped) {
            self.log.say(&report.to_string());
        }
        self.log.collect();
        self.log.say(&format!("stopped: {reason}"));
        Ok(())
    }

    /// Whatever the command has left in the background is killed, since it could still write files.
    fn throw_away(self) -> Result<()> {
        let _ = self.init.kill();
        // Neither it nor the caller need wait for the rest, which the kernel is slow to close.
        drop(self.steward);
        let deleted = self.dir.throw_away_own();
        drop(self.caller);
        deleted
    }

    fn serve_until_stop(&mut self) -> &'static str {
        let mut clients: Vec<Client> = Vec::new();
        let mut has_had_client = false;
        let mut idle = IdleWatch::new();
        loop {
            if let Some(conductor) = &mut self.conductor {
                conductor.attend(&self.init, &mut self.log);
                clients.retain_mut(|client| client.update(conductor).is_ok());
                // The command that started the box must first have its chance to hear why.
                if conductor.has_failed() && has_had_client && clients.is_empty() {
                    return "a service failed to start";
                }
            }

            let watches_editor = self.description.plan.stop_with_editor && self.rootfs.tools.has_editor();
            // `ready` is read below in this order.
            let sockets: Vec<_> = [self.steward.as_fd(), self.control.as_fd()]
                .into_iter()
                .chain(self.caller.as_ref().map(AsFd::as_fd))
                .chain(clients.iter().map(|client| client.channel.as_fd()))
                .chain(self.engine.as_ref().and_then(Engine::watched))
                .collect();
            let mut ready = self.wait(&sockets, watches_editor.then_some(CHECK_INTERVAL)).into_iter();
            self.heed_sentry();
            self.log.collect();
            self.limits.heed_alarm(&mut self.log);

            if self.asked_to_stop() {
                return "it was asked to";
            }
            if ready.next() == Some(true) && self.hear_steward().is_err() {
                return "its steward ended";
            }

            if !clients.is_empty() {
                idle.note_use();
            }
            let has_caller = ready.next() == Some(true);
            if self.caller.is_some() && ready.next() == Some(true) {
                return "its command ended";
            }
            clients.retain_mut(|client| ready.next() != Some(true) || client.answer(self).is_ok());
            if ready.next() == Some(true) && self.engine.as_mut().is_some_and(Engine::attend) {
                // If it has gone, the next round finds that.
                let _ = self.steward.send(&Errand::FindEngine);
            }
            if let Some(reason) = self.reap_children() {
                return reason;
            }
            if has_caller && let Ok((stream, _)) = self.control.accept() {
                clients.extend(Client::new(stream));
                has_had_client = true;
            }

            if watches_editor && clients.is_empty() && idle.editor_has_gone(&self.dir) {
                return "its editor was closed (set \"shutdownAction\": \"none\" to keep it running)";
            }
        }
    }

    /// Sleeps until a signal, a log line, a service or one of `sockets` needs attention, and tells which
    /// of the sockets do.
    fn wait(&self, sockets: &[BorrowedFd<'_>], limit: Option<Duration>) -> Vec<bool> {
        let all = sockets.iter().copied().chain([self.signals.as_fd()]).chain(self.log.pipes());
        let all = all.chain(self.conductor.iter().flat_map(Conductor::watched));
        let all = all.chain(self.rootfs.sentry.as_ref().map(AsFd::as_fd));
        let limit = limit.into_iter().chain(self.conductor.as_ref().and_then(Conductor::patience)).min();
        let mut fds: Vec<_> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        fds.extend(self.limits.limiter.alarm().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::PRI)));
        // After an error nothing is ready, and the caller comes round again.
        let _ = poll(&mut fds, limit.and_then(|limit| Timespec::try_from(limit).ok()).as_ref());
        fds[..sockets.len()].iter().map(|fd| !fd.revents().is_empty()).collect()
    }

    fn asked_to_stop(&self) -> bool {
        let caught = std::iter::from_fn(|| self.signals.read_signal().ok().flatten());
        caught.filter(|signal| signal.ssi_signo != Signal::SIGCHLD as u32).count() > 0
    }

    /// Gives the reason to stop, if a child that the box needs has ended.
    fn reap_children(&mut self) -> Option<&'static str> {
        let needed = std::iter::from_fn(reap).find(|pid| {
            !self.engine.as_mut().is_some_and(|engine| engine.reaped(*pid, &mut self.log))
                && !self.conductor.as_mut().is_some_and(|conductor| conductor.reaped(*pid))
        })?;
        Some(if needed == self.init.pid {
            "its init ended"
        } else {
            "its gateway, its veil or its git guard ended"
        })
    }

    /// The steward speaks only to say where the engine comes from.
    fn hear_steward(&mut self) -> io::Result<()> {
        let source = self.steward.receive()?;
        let Self { dir, description, rootfs, namespaces, stage, engine, log, limits, .. } = self;
        let around = Surroundings {
            dir,
            plan: &description.plan,
            dev: rootfs,
            namespaces,
            stage,
            limiter: &limits.limiter,
        };
        if let Some(engine) = engine {
            engine.start(source, &around, log);
        }
        Ok(())
    }

    /// Strikes from `inits` those that end meanwhile.
    fn stop_services(&mut self, inits: &mut Vec<Pid>) {
        self.conductor.iter_mut().for_each(Conductor::stop);
        while let Some(conductor) = &mut self.conductor {
            for ended in std::iter::from_fn(reap) {
                conductor.reaped(ended);
                inits.retain(|pid| *pid != ended);
            }
            conductor.attend(&self.init, &mut self.log);
            if conductor.has_stopped() {
                self.conductor = None;
                return;
            }
            self.wait(&[], None);
            self.heed_sentry();
            self.log.collect();
            self.asked_to_stop();
        }
    }

    fn await_ends(&mut self, mut inits: Vec<Pid>, deadline: Instant) {
        while let Some(left) = deadline.checked_duration_since(Instant::now()).filter(|_| !inits.is_empty()) {
            self.wait(&[], Some(left));
            self.heed_sentry();
            self.log.collect();
            self.asked_to_stop();
            std::iter::from_fn(reap).for_each(|ended| inits.retain(|pid| *pid != ended));
        }
    }
}

/// A child that has ended.
fn reap() -> Option<Pid> {
    wait(WaitOptions::NOHANG).ok().flatten().map(|(pid, _)| pid)
}
