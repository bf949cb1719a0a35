//! Starting a container with libcontainer.

mod capabilities;
mod kernel_mounts;
mod seccomp;
mod spec;

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

pub use capabilities::Capabilities;
pub use kernel_mounts::mount_kernel_filesystems;
use lbox_base::{Channel, Context, Report, Result};
use libcontainer::container::builder::ContainerBuilder;
use libcontainer::syscall::syscall::SyscallType;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
pub use seccomp::Seccomp;

use crate::fs::{Root, Stage};
use crate::ids::Namespaces;
use crate::init::{Order, Process, Request, Setup, StartError};

/// How long the init may take to answer, or to take an order.
const INIT_PATIENCE: Duration = Duration::from_secs(10);

/// A container whose root filesystem is ready, with lbox's binary at [`crate::init::BINARY`].
#[derive(Debug)]
pub struct Container<'a> {
    pub root: &'a Root,
    pub namespaces: &'a Namespaces,
    pub hostname: &'a str,
    pub sysctls: &'a BTreeMap<String, String>,
    pub seccomp: Seccomp,
    pub no_new_privileges: bool,
    /// Where it starts, below the cgroup that [`prepare_launcher`] got.
    pub cgroup: Option<String>,
    pub setup: Setup,
    /// Takes what the init and its services print.
    pub output: OwnedFd,
}

/// PID 1 of a running container, and a child of this process.
#[derive(Debug)]
pub struct Init {
    pub pid: Pid,
    channel: Channel,
}

/// Drops what a container would otherwise inherit through every namespace. Call it once, in U0.
/// `cgroup` is the one that was delegated, if any.
pub fn prepare_launcher(stage: &Stage, keep_groups: bool, cgroup: Option<&Path>) -> Result<()> {
    if !keep_groups {
        rustix::thread::set_thread_groups(&[]).context("cannot drop the host's groups")?;
    }
    lbox_sys::replace_session_keyring().context("cannot leave the host's keyring")?;
    seccomp::restrict_launcher()?;
    stage.hide_cgroups(cgroup)
}

impl Container<'_> {
    /// This process must have one thread: libcontainer calls `clone3` directly.
    pub fn start(self, stage: &Stage) -> Result<Init> {
        let bundle = stage.dir("bundle")?;
        fs::write(bundle.join("config.json"), spec::json(&self).to_string())
            .context("cannot write the spec")?;
        // Once a container runs, libcontainer's record of it is of no further use.
        let _ = fs::remove_dir_all(stage.dir("state")?);
        let (channel, theirs) = Channel::pair().context("cannot make a socket pair")?;
        let errors = self.output.try_clone().context("cannot copy a descriptor")?;

        let mut container = ContainerBuilder::new("box".into(), SyscallType::default())
            .with_stdin(theirs)
            .with_stdout(self.output)
            .with_stderr(errors)
            .with_root_path(stage.dir("state")?)
            .and_then(|builder| builder.as_init(&bundle).with_systemd(false).build())
            .context("cannot create the container")
            .map_err(|report| {
                report.or_hint("run `lbox doctor`; if parts of /sys are hidden here, as in a container, run lbox on its host")
            })?;
        container.start().context("cannot start the container")?;
        let pid = container.pid().and_then(|pid| Pid::from_raw(pid.as_raw()));
        let pid = pid.ok_or_else(|| Report::new("the container has no process"))?;

        let greet = || {
            channel.set_timeout(Some(INIT_PATIENCE))?;
            channel.send(&self.setup)?;
            channel.receive::<Result<()>>()
        };
        greet().context("the box's init did not start")??;
        let init = Init { pid, channel };
        // libcontainer goes on in silence if it may not move the process.
        if self.cgroup.is_some_and(|cgroup| !init.is_in(&cgroup)) {
            init.kill().context("cannot end the container")?;
            return Err(Report::new("refusing to start: the container is not in its cgroup")
                .or_hint("run `lbox doctor`"));
        }
        Ok(init)
    }
}

impl Init {
    fn is_in(&self, cgroup: &str) -> bool {
        let list = fs::read_to_string(format!("/proc/{}/cgroup", self.pid.as_raw_pid())).unwrap_or_default();
        list.lines().any(|line| line.starts_with("0::") && line.ends_with(cgroup))
    }

    /// A new conversation with the init, which starts with a [`crate::init::Request`].
    ///
    /// A socket shows its holder the interfaces of the network namespace that it was made in, so
    /// these are made here and not by the process that wants one.
    pub fn session(&self) -> Result<Channel> {
        let (ours, theirs) = Channel::pair().context("cannot make a socket pair")?;
        self.channel.send_with(&Order::Serve, &[theirs.as_fd()]).context("the box's init does not answer")?;
        Ok(ours)
    }

    /// Starts a process that outlives the session, which then tells of its end.
    pub fn start_service(
        &self,
        name: &str,
        process: Process,
        input: Option<BorrowedFd<'_>>,
    ) -> Result<Channel> {
        let session = self.session()?;
        let start = || {
            session.set_timeout(Some(INIT_PATIENCE))?;
            session.send_with(&Request::Service { name: name.into(), process }, input.as_slice())?;
            session.receive::<Result<(), StartError>>()
        };
        start()
            .context("the box's init does not answer")?
            .map_err(|error| Report::new(error.report.message))?;
        Ok(session)
    }

    /// From here on, an init that takes no orders gives errors, and holds nobody up.
    pub fn never_wait(&self) -> io::Result<()> {
        self.channel.never_wait()
    }

    /// Ends every process of the container at once, and waits for that.
    pub fn kill(self) -> io::Result<()> {
        kill_process(self.pid, Signal::KILL)?;
        Ok(waitpid(Some(self.pid), WaitOptions::empty()).map(drop)?)
    }

    /// Asks every process in the box to end.
    pub fn stop(&self) -> Result<()> {
        self.channel.send(&Order::Stop).context("the box's init does not answer")
    }
}
