//! Masks what a server sends over a WebSocket (RFC 6455), also across the fragments of a message.

use std::io;
use std::rc::Rc;

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::mask::{Mask, Masker};

const FINAL: u8 = 0x80;
const RESERVED: u8 = 0x70;
const OPCODE: u8 = 0x0f;
const CONTROL: u8 = 0x08;
const SCRAMBLED: u8 = 0x80;
/// A longer frame is passed on in fragments.
const MAX_PIECE: u64 = 256 << 10;

/// A WebSocket has no half-close, so it is over when either side ends.
pub async fn carry(client: OnUpgrade, server: OnUpgrade, mask: Rc<Mask>) {
    let Ok((client, server)) = tokio::try_join!(client, server) else { return };
    let (mut from_client, mut to_client) = tokio::io::split(TokioIo::new(client));
    let (from_server, mut to_server) = tokio::io::split(TokioIo::new(server));
    tokio::select! {
        _ = tokio::io::copy(&mut from_client, &mut to_server) => {}
        _ = mask_frames(BufReader::new(from_server), &mut to_client, mask) => {}
    }
    let _ = tokio::join!(to_client.shutdown(), to_server.shutdown());
}

/// Ends with an error, also at the end of the input.
pub async fn mask_frames(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mask: Rc<Mask>,
) -> io::Result<()> {
    let mut masker = Masker::new(mask.clone());
    loop {
        let (first, mut left) = read_head(&mut from).await?;
        let mut opcode = first & OPCODE;
        loop {
            let mut piece = Vec::new();
            let length = left.min(MAX_PIECE);
            if (&mut from).take(length).read_to_end(&mut piece).await? as u64 != length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            left -= length;
            let frame = if first & CONTROL != 0 {
                frame(first, &mask.hide(&piece))
            } else if first & FINAL != 0 && left == 0 {
                frame(FINAL | opcode, &[masker.push(&piece), masker.finish()].concat())
            } else {
                frame(std::mem::take(&mut opcode), &masker.push(&piece))
            };
            to.write_all(&frame).await?;
            to.flush().await?;
            if left == 0 {
                break;
            }
        }
    }
}

/// A frame's first byte, and the length of its payload.
async fn read_head(from: &mut (impl AsyncRead + Unpin)) -> io::Result<(u8, u64)> {
    let [first, second] = from.read_u16().await?.to_be_bytes();
    if first & RESERVED != 0 || second & SCRAMBLED != 0 || first & CONTROL != 0 && second > 125 {
        return Err(io::Error::other("a frame cannot be masked"));
    }
    let length = match second {
        126 => from.read_u16().await?.into(),
        127 => from.read_u64().await?,
        short => short.into(),
    };
    Ok((first, length))
}

pub fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let length = match (u8::try_from(payload.len()), u16::try_from(payload.len())) {
        (Ok(short @ ..126), _) => vec![short],
        (_, Ok(medium)) => [&[126][..], &medium.to_be_bytes()].concat(),
        _ => [&[127][..], &(payload.len() as u64).to_be_bytes()].concat(),
    };
    [&[first][..], &length, payload].concat()
}
