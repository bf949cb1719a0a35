//! Copies bytes both ways, and passes on how each side ended.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use super::stream::Stream;

/// How long the last words of a peer that stopped listening may take to pass through.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// `opening` gives the first bytes for the server, while the server may already speak.
pub async fn relay(client: &Stream, server: &Stream, opening: impl Future<Output = io::Result<Vec<u8>>>) {
    let broken = Cell::new(false);
    let up = async {
        server.send(&opening.await?).await?;
        copy(client, server, &broken).await
    };
    if tokio::try_join!(up, copy(server, client, &broken)).is_ok() {
        client.finish();
        server.finish();
    }
}

async fn copy(from: &Stream, to: &Stream, broken: &Cell<bool>) -> io::Result<()> {
    loop {
        let bytes = from.receive().await?;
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
