//! A channel's bytes, and what keeps one slow channel from stopping the others.
//!
//! russh reopens a channel's window as soon as data arrives, and stops the whole connection while a
//! channel's queue is full. So each channel is emptied at once into a queue without a bound, and it
//! is the reading of the connection that slows down as those queues grow. It never stops: what a
//! channel waits for, such as room for its own output, may be behind the unread data.

use std::time::Duration;

use russh::server::Msg;
use russh::{Channel, ChannelMsg, ChannelWriteHalf};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot, watch};

const CHUNK: usize = 64 << 10;
/// The backlog up to which the connection is read at full speed.
const EASY_BACKLOG: usize = 8 << 20;
/// With this, the backlog of a channel that is never read grows with the square root of the time.
const PAUSE_PER_MEGABYTE: Duration = Duration::from_millis(4);

/// How many bytes the client has sent that their receivers have not taken yet.
#[derive(Clone, Default)]
pub struct Backlog(watch::Sender<usize>);

impl Backlog {
    /// The same bytes, more slowly while there is a backlog.
    pub fn pace<R: AsyncRead + Unpin + Send + 'static>(&self, mut source: R) -> io::DuplexStream {
        let (mut near, far) = io::duplex(CHUNK);
        let mut level = self.0.subscribe();
        tokio::spawn(async move {
            let mut buffer = vec![0; CHUNK];
            while let Ok(count @ 1..) = source.read(&mut buffer).await
                && near.write_all(&buffer[..count]).await.is_ok()
            {
                let megabytes = u32::try_from(*level.borrow() >> 20).unwrap_or(u32::MAX);
                let pause = (PAUSE_PER_MEGABYTE * megabytes).mul_f64(count as f64 / CHUNK as f64);
                let _ = tokio::time::timeout(pause, level.wait_for(|bytes| *bytes < EASY_BACKLOG)).await;
            }
        });
        far
    }

    fn hold(&self, bytes: Vec<u8>) -> Held {
        self.0.send_modify(|level| *level += bytes.len());
        Held { bytes, backlog: self.clone() }
    }
}

struct Held {
    bytes: Vec<u8>,
    backlog: Backlog,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.backlog.0.send_modify(|level| *level -= self.bytes.len());
    }
}

/// What the client sends on one channel.
pub struct Input(mpsc::UnboundedReceiver<Held>);

impl Input {
    /// Ends with the input, or when the receiver takes no more.
    pub async fn write_to(mut self, mut receiver: impl AsyncWrite + Unpin) {
        while let Some(held) = self.0.recv().await
            && receiver.write_all(&held.bytes).await.is_ok()
        {}
        let _ = receiver.shutdown().await;
    }
}

pub struct Link {
    pub input: Input,
    pub output: ChannelWriteHalf<Msg>,
    /// Ready once the client has closed the channel.
    pub closed: oneshot::Receiver<()>,
}

impl Link {
    pub fn new(channel: Channel<Msg>, backlog: Backlog) -> Self {
        let (mut messages, output) = channel.split();
        let (queue, input) = mpsc::unbounded_channel();
        let (mut open, closed) = oneshot::channel();
        tokio::spawn(async move {
            let mut queue = Some(queue);
            loop {
                let message =
                    tokio::select! { message = messages.wait() => message, () = open.closed() => None };
                match (message, &queue) {
                    (None | Some(ChannelMsg::Close), _) => return,
                    (Some(ChannelMsg::Eof), _) => queue = None,
                    (Some(ChannelMsg::Data { data }), Some(queue)) => {
                        drop(queue.send(backlog.hold(data.into())))
                    }
                    _ => {}
                }
            }
        });
        Self { input: Input(input), output, closed }
    }

    /// Joins the channel to a socket. Each direction ends by itself.
    pub async fn relay(self, socket: impl AsyncRead + AsyncWrite) {
        let Self { input, output, mut closed } = self;
        let (reading, writing) = io::split(socket);
        let answer = async {
            tokio::select! { () = copy(reading, output.make_writer()) => {}, _ = &mut closed => {} }
            let _ = output.eof().await;
        };
        tokio::join!(input.write_to(writing), answer);
        let _ = output.close().await;
    }
}

/// A failure on either side is the end, like any other.
pub async fn copy(from: impl AsyncRead + Unpin, to: impl AsyncWrite) {
    let _ = io::copy_buf(&mut BufReader::with_capacity(CHUNK, from), &mut Box::pin(to)).await;
}
