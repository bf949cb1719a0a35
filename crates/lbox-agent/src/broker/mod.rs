//! The broker: one process per user, with a thread to each connection.

mod callers;
mod connect;
mod connection;
mod inquiry;
mod orders;
mod sign;
mod visit;

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use callers::Callers;
use lbox_base::{Context, Dirs, Report, Result};
use lbox_keys::Keyring;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::ask::Desk;
use crate::control::PATIENCE;
use crate::{Broker, Caller, Places, lock, places};

/// By then no key is still unlocked.
const IDLE_TIME: Duration = lbox_keys::UNLOCKED_FOR.saturating_mul(2);
const HOUSEKEEPING: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };
const PAUSE: Duration = Duration::from_millis(20);
/// Enough that boxes at their limits leave some for everyone else.
const DESCRIPTORS: u64 = 16384;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Takes over from a broker that was started on demand, and does not end when idle.
    pub stay: bool,
    /// How long a prompt waits for its answer.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { stay: false, timeout: Duration::from_secs(60) }
    }
}

/// What the threads have in common. Each holds a reference, so their count says whether any is at work.
#[derive(Debug)]
struct Shared {
    places: Places,
    home: PathBuf,
    options: Options,
    keyring: Keyring,
    desk: Desk,
    callers: Callers,
    ends_when_idle: AtomicBool,
    /// Until it is passed on.
    lock: Mutex<Option<File>>,
    ending: Mutex<Option<Ending>>,
    wake: io::PipeWriter,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ending {
    Now,
    /// Another broker has the sockets.
    WhenDone,
}

/// Serves until it is idle, stopped or replaced; the process should then exit.
/// Without `stay`, it returns at once if another broker runs.
pub fn run(places: &Places, dirs: &Dirs, home: &Path, options: Options) -> Result<()> {
    crate::hide_memory()?;
    allow_more_descriptors();
    let Some(lock) = take_lock(places, options.stay)? else { return Ok(()) };
    let (woken, wake) = io::pipe().context("cannot make a pipe")?;
    let shared = Arc::new(Shared {
        places: places.clone(),
        home: home.into(),
        options,
        keyring: Keyring::new(dirs, home),
        desk: Desk::new(places.clone(), options.timeout),
        callers: Callers::default(),
        ends_when_idle: AtomicBool::new(!options.stay),
        lock: Mutex::new(Some(lock)),
        ending: Mutex::default(),
        wake,
    });
    let host = places::listen(&places.host_socket())?;
    let control = places::listen(&places.control_socket())?;
    let ending = accept_all(&shared, control, host, &woken).context("cannot wait for connections")?;

    shared.desk.consoles.dismiss();
    let deadline = Instant::now() + if ending == Ending::Now { Duration::ZERO } else { options.timeout };
    while Arc::strong_count(&shared) > 1 && Instant::now() < deadline {
        thread::sleep(PAUSE);
    }
    shared.desk.abandon();
    Ok(())
}

fn accept_all(
    shared: &Arc<Shared>,
    control: UnixListener,
    host: UnixListener,
    woken: &io::PipeReader,
) -> io::Result<Ending> {
    let (mut last_used, mut has_shed) = (Instant::now(), false);
    loop {
        let sources = [control.as_fd(), host.as_fd(), woken.as_fd()];
        let mut sources = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let ready = retry_on_intr(|| poll(&mut sources, Some(&HOUSEKEEPING)))?;
        if let Some(ending) = *lock(&shared.ending) {
            return Ok(ending);
        }
        if ready > 0 || Arc::strong_count(shared) > 1 {
            (last_used, has_shed) = (Instant::now(), false);
        } else if !has_shed {
            lbox_sys::shed_memory();
            has_shed = true;
        }
        // With the lock's file gone, nothing can find this broker and nothing keeps a second from starting.
        let is_lost =
            lock(&shared.lock).as_ref().is_some_and(|file| file.metadata().is_ok_and(|it| it.nlink() == 0));
        let is_idle = shared.desk.is_blank() && last_used.elapsed() > IDLE_TIME;
        if is_lost || (is_idle && shared.ends_when_idle.load(Ordering::Relaxed)) {
            return Ok(Ending::Now);
        }

        let served = [
            control.accept().and_then(|(stream, _)| orders::spawn(shared, stream)),
            host.accept().and_then(|(stream, _)| connection::spawn(shared, stream, shared.host_caller())),
        ];
        // Out of descriptors or threads, which passes.
        if served.iter().any(|it| it.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock)) {
            thread::sleep(PAUSE);
        }
    }
}

impl Shared {
    fn host_caller(&self) -> Caller {
        Caller { name: "host".into(), start: 0, project: None, audit: self.places.host_audit() }
    }

    fn end(&self, ending: Ending) {
        *lock(&self.ending) = Some(ending);
        // At worst the next housekeeping notices.
        let _ = rustix::io::write(&self.wake, b"!");
    }
}

/// A broker that is replaced passes its lock on, so that no third can get in between.
fn take_lock(places: &Places, stay: bool) -> Result<Option<File>> {
    places.create()?;
    let path = places.lock();
    let failed = || format!("cannot lock {}", path.display());
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        let file = File::create(&path).with_context(failed)?;
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) if !stay => return Ok(None),
            Err(TryLockError::WouldBlock) => match Broker::connect(places)? {
                Some(running) => return running.take_over().map(Some),
                None => thread::sleep(PAUSE),
            },
            Err(TryLockError::Error(error)) => return Err(error).with_context(failed),
        }
    }
    Err(Report::new(format!("another process holds {} and does not answer", path.display()))
        .or_hint("find it with `lslocks`, and end it"))
}

fn allow_more_descriptors() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.current.map(|soft| soft.max(DESCRIPTORS).min(limit.maximum.unwrap_or(u64::MAX)));
    // The usual limit is enough for a dozen boxes.
    let _ = setrlimit(Resource::Nofile, limit);
}
