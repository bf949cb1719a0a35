//! Lends a connection to TLS and HTTP, which must own what they read. The connection stays with whoever
//! counts its bytes and may cut it.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::timeout;

use crate::gateway::stream::Stream;

const CAPACITY: usize = 64 << 10;
/// How long what is under way may take to pass through, once one side has ended.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Gives the end to use, and the work that serves it until it is closed. `first` was already received.
pub fn pipe(stream: &Stream, first: Vec<u8>) -> (DuplexStream, impl Future<Output = io::Result<()>>) {
    let (lent, own) = tokio::io::duplex(CAPACITY);
    let work = async move {
        let outcome = pump(stream, first, own).await;
        if outcome.is_ok() {
            stream.finish();
        }
        outcome
    };
    (lent, work)
}

async fn pump(stream: &Stream, first: Vec<u8>, own: DuplexStream) -> io::Result<()> {
    let (mut outgoing, mut incoming) = tokio::io::split(own);
    let receive = async {
        // With nobody left to read, bytes are dropped: unread, they would reset the connection.
        let _ = incoming.write_all(&first).await;
        loop {
            let bytes = stream.receive().await?;
            if bytes.is_empty() {
                return incoming.shutdown().await;
            }
            let _ = incoming.write_all(&bytes).await;
        }
    };
    let send = async {
        let mut bytes = Vec::with_capacity(CAPACITY);
        while outgoing.read_buf(&mut bytes).await? > 0 {
            stream.send(&bytes).await?;
            bytes.clear();
        }
        stream.half_close()
    };
    tokio::pin!(receive, send);
    tokio::select! {
        sent = &mut send => {
            let _ = timeout(LAST_WORDS, receive).await;
            sent
        }
        received = &mut receive => {
            received?;
            send.await
        }
    }
}
