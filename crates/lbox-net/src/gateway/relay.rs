//! Copies bytes both ways, and passes on how each side ended.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use super::stream::Stream;

/// How long the last words of a peer that stopped listening may take to pass through.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// `opening` gives the first bytes for the server, while the server may already speak.
pub async fn relay(client: &Stream, server: &Stream, opening: impl Future<Output = io::Result<Vec<u8>>>) {
    let mut opening = Some(opening);
    let next = async || {
        let first = if let Some(opening) = opening.take() { opening.await? } else { Vec::new() };
        if first.is_empty() { client.receive().await } else { Ok(first) }
    };
    relay_from(next, client, server).await;
}

/// `next` gives the client's next bytes, or none at the end.
pub async fn relay_from(next: impl AsyncFnMut() -> io::Result<Vec<u8>>, client: &Stream, server: &Stream) {
    let broken = Cell::new(false);
    let down = copy(async || server.receive().await, client, &broken);
    if tokio::try_join!(copy(next, server, &broken), down).is_ok() {
        client.finish();
        server.finish();
    }
}

async fn copy(
    mut next: impl AsyncFnMut() -> io::Result<Vec<u8>>,
    to: &Stream,
    broken: &Cell<bool>,
) -> io::Result<()> {
    loop {
        let bytes = next().await?;
        if bytes.is_empty() {
            // A reset is reported once. If the other direction took it, this end only looks clean.
            return if broken.get() { Err(io::ErrorKind::ConnectionReset.into()) } else { to.half_close() };
        }
        if let Err(error) = to.send(&bytes).await {
            broken.set(true);
            tokio::time::sleep(LAST_WORDS).await;
            return Err(error);
        }
    }
}
