//! The broker's side of the consoles. All show the same question, and the first answer counts.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::time::Instant;
use std::{io, thread};

use lbox_base::Channel;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{Shutdown, shutdown};

use super::{Answer, Denied, Question, TICK, Watch};
use crate::control::{FromConsole, ToConsole};
use crate::lock;

/// A console that is further behind misses notes, but never a question.
const MAX_BACKLOG: usize = 256;

#[derive(Debug, Default)]
pub struct Consoles {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    links: Vec<Arc<Link>>,
    open: Option<Open>,
    last_id: u64,
}

#[derive(Debug)]
struct Open {
    id: u64,
    question: Question,
    deadline: Instant,
    answer: Option<Answer>,
}

impl Open {
    fn message(&self) -> ToConsole {
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        ToConsole::Ask { id: self.id, question: self.question.clone(), time_left }
    }
}

/// A thread of its own writes to each console, so that a stuck one holds up nothing.
#[derive(Debug)]
struct Link {
    channel: Arc<Channel>,
    outbox: mpsc::Sender<ToConsole>,
    backlog: Arc<AtomicUsize>,
}

impl Link {
    fn new(channel: Channel) -> io::Result<Self> {
        set_socket_timeout(&channel, Timeout::Recv, None)?;
        let (outbox, messages) = mpsc::channel();
        let link = Self { channel: Arc::new(channel), outbox, backlog: Arc::default() };
        let (channel, backlog) = (link.channel.clone(), link.backlog.clone());
        thread::Builder::new().spawn(move || {
            let _ = messages.iter().try_for_each(|message| {
                backlog.fetch_sub(1, Ordering::Relaxed);
                channel.send(&message)
            });
            let _ = shutdown(&channel, Shutdown::Both);
        })?;
        Ok(link)
    }

    fn send(&self, message: ToConsole) {
        self.backlog.fetch_add(1, Ordering::Relaxed);
        // If the writer has gone, the reader is about to drop this link.
        let _ = self.outbox.send(message);
    }
}

impl Consoles {
    /// Serves a console until it leaves.
    pub fn attend(&self, channel: Channel, welcome: ToConsole, reset: impl Fn()) -> io::Result<()> {
        let link = Arc::new(Link::new(channel)?);
        let mut state = lock(&self.state);
        [welcome].into_iter().chain(state.open.as_ref().map(Open::message)).for_each(|it| link.send(it));
        state.links.push(link.clone());
        drop(state);

        while let Ok(message) = link.channel.receive() {
            match message {
                FromConsole::Answer { id, answer } => self.take_answer(id, answer),
                FromConsole::Reset => reset(),
            }
        }
        lock(&self.state).links.retain(|other| !Arc::ptr_eq(other, &link));
        Ok(())
    }

    fn take_answer(&self, id: u64, answer: Answer) {
        if let Some(open) = lock(&self.state).open.as_mut().filter(|open| open.id == id) {
            open.answer.get_or_insert(answer);
            self.changed.notify_all();
        }
    }

    pub fn any(&self) -> bool {
        !lock(&self.state).links.is_empty()
    }

    /// Adds a line to the live record.
    pub fn note(&self, text: &str, is_good: bool) {
        for link in &lock(&self.state).links {
            if link.backlog.load(Ordering::Relaxed) < MAX_BACKLOG {
                link.send(ToConsole::Note { text: text.into(), is_good });
            }
        }
    }

    pub fn dismiss(&self) {
        for link in &lock(&self.state).links {
            let _ = shutdown(&link.channel, Shutdown::Both);
        }
    }

    pub(super) fn ask(&self, question: &Question, watch: Watch<'_>) -> Result<Answer, Denied> {
        let mut state = lock(&self.state);
        state.last_id += 1;
        let id = state.last_id;
        let open = Open { id, question: question.clone(), deadline: watch.deadline, answer: None };
        state.links.iter().for_each(|link| link.send(open.message()));
        state.open = Some(open);
        let end = loop {
            if let Some(answer) = state.open.as_mut().and_then(|open| open.answer.take()) {
                break Ok(answer);
            }
            if state.links.is_empty() {
                break Err(Denied::NobodyToAsk);
            }
            if let Err(denied) = watch.check() {
                break Err(denied);
            }
            state = self.changed.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
        };
        state.open = None;
        state.links.iter().for_each(|link| link.send(ToConsole::Close { id }));
        end
    }
}
