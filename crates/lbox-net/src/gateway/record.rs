//! Collects what the box's record is to hear of its traffic. Nothing that a connection does waits for it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::UnixStream as BlockingStream;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use lbox_audit::{Batch, Destination, Event, Seen, Source};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::Gateway;
use crate::Refusal;
use crate::link::Station;

/// How long events gather before they are sent.
const GATHER: Duration = Duration::from_millis(250);
/// Between two looks at connections that stay open.
const LOOK: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(2);

/// Bytes, as the box sees them.
#[derive(Debug, Default)]
pub struct Counts {
    sent: AtomicU64,
    received: AtomicU64,
}

impl Counts {
    pub fn sent(&self, bytes: usize) {
        self.sent.fetch_add(bytes as u64, Relaxed);
    }

    pub fn received(&self, bytes: usize) {
        self.received.fetch_add(bytes as u64, Relaxed);
    }

    fn both(&self) -> (u64, u64) {
        (self.sent.load(Relaxed), self.received.load(Relaxed))
    }
}

/// Stands for an open connection, which is recorded as ended when this is dropped.
pub struct Meter {
    recorder: Rc<Recorder>,
    id: u64,
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some(mut connection) = self.recorder.open.borrow_mut().remove(&self.id) {
            self.recorder.add(|batch| {
                connection.add_bytes(batch);
                batch.push(connection.event(false));
            });
        }
    }
}

struct Connection {
    to: Destination,
    source: Source,
    since: Instant,
    counts: Arc<Counts>,
    /// The bytes that the sum has already.
    summed: (u64, u64),
    is_announced: bool,
}

impl Connection {
    fn add_bytes(&mut self, batch: &mut Batch) {
        let now = self.counts.both();
        let before = std::mem::replace(&mut self.summed, now);
        if now != before {
            batch.seen.add(Seen {
                sent: now.0 - before.0,
                received: now.1 - before.1,
                ..Seen::now(self.to.clone())
            });
        }
    }

    fn event(&self, open: bool) -> Event {
        let (sent, received) = self.counts.both();
        let milliseconds = self.since.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        Event::Connection {
            to: self.to.clone(),
            source: self.source.clone(),
            sent,
            received,
            milliseconds,
            open,
        }
    }
}

#[derive(Default)]
pub struct Recorder {
    batch: RefCell<Batch>,
    open: RefCell<BTreeMap<u64, Connection>>,
    last_id: Cell<u64>,
    news: Notify,
    hurry: Notify,
    /// The number of the latest flush that was asked for, and of the latest that is done.
    asked: Cell<u64>,
    done: watch::Sender<u64>,
}

impl Recorder {
    fn add(&self, change: impl FnOnce(&mut Batch)) {
        change(&mut self.batch.borrow_mut());
        self.news.notify_one();
    }

    /// Waits a short while for all that has happened so far to be on disk.
    pub async fn flush(&self) {
        let wanted = self.asked.get() + 1;
        self.asked.set(wanted);
        self.news.notify_one();
        self.hurry.notify_one();
        let _ = timeout(PATIENCE, self.done.subscribe().wait_for(|done| *done >= wanted)).await;
    }

    fn take(&self, is_flush: bool) -> Batch {
        let mut batch = self.batch.take();
        for connection in self.open.borrow_mut().values_mut() {
            connection.add_bytes(&mut batch);
            if !connection.is_announced && (is_flush || connection.since.elapsed() >= LOOK) {
                connection.is_announced = true;
                batch.push(connection.event(true));
            }
        }
        batch
    }

    async fn send_batches(&self, writer: BlockingStream) -> io::Result<()> {
        writer.set_nonblocking(true)?;
        let mut writer = UnixStream::from_std(writer)?;
        loop {
            if self.open.borrow().is_empty() {
                self.news.notified().await;
            } else {
                let _ = timeout(LOOK, self.news.notified()).await;
            }
            let _ = timeout(GATHER, self.hurry.notified()).await;
            let asked = self.asked.get();
            let batch = self.take(asked > *self.done.borrow());
            if !batch.is_empty() {
                writer.write_all(&serde_json::to_vec(&batch)?).await?;
                writer.write_all(b"\n").await?;
                writer.read_u8().await?;
            }
            self.done.send_replace(asked);
        }
    }
}

/// `writer` leads to [`lbox_audit::serve_gateway`].
pub async fn serve(gateway: Rc<Gateway>, writer: Option<BlockingStream>) {
    if let Some(writer) = writer
        && let Err(error) = gateway.recorder.send_batches(writer).await
    {
        gateway.log.note(&format!("traffic goes unrecorded until the box is restarted: {error}"));
    }
    gateway.recorder.done.send_replace(u64::MAX);
}

impl Gateway {
    /// Takes only what a gateway can know: a connection, a denial or a secret's use.
    pub(super) fn record(&self, event: Event) {
        self.recorder.add(|batch| batch.push(event));
    }

    pub(super) fn record_refusal(&self, station: &Station, refusal: &Refusal) {
        let to = Destination::parse(&refusal.destination);
        self.recorder.add(|batch| batch.seen.add(Seen { refused: 1, ..Seen::now(to.clone()) }));
        self.record(Event::Refused { to, source: source(station), reason: refusal.reason.clone() });
    }

    /// Call it once a connection is made. `destination` is `host:port`, or `host:port/udp`.
    pub(super) fn meter(&self, station: &Station, destination: &str, counts: Arc<Counts>) -> Meter {
        let (recorder, to) = (self.recorder.clone(), Destination::parse(destination));
        let id = recorder.last_id.replace(recorder.last_id.get() + 1);
        recorder.add(|batch| batch.seen.add(Seen { connections: 1, ..Seen::now(to.clone()) }));
        let (source, since) = (source(station), Instant::now());
        let connection = Connection { to, source, since, counts, summed: (0, 0), is_announced: false };
        recorder.open.borrow_mut().insert(id, connection);
        Meter { recorder, id }
    }
}

fn source(station: &Station) -> Source {
    Source { service: (!station.services.is_empty()).then(|| station.services.join(",")), build: false }
}
