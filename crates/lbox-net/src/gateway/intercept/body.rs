//! A reply's body on its way to the box.

use std::cell::Cell;
use std::error::Error;
use std::io::{self, Write};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use flate2::write::MultiGzDecoder;
use hyper::HeaderMap;
use hyper::body::{Body, Bytes, Frame, Incoming};
use tokio::time::{Sleep, sleep};

use super::mask::{Mask, Masker};
use super::reply::{Framing, mask_headers};

const PAUSE: Duration = Duration::from_millis(10);
/// Gzip grows a thousandfold at most, so this bounds the memory that a reply takes.
const PACKED_PIECE: usize = 1 << 10;

pub struct MaskedBody {
    /// `None` once it has ended.
    source: Option<Incoming>,
    ends_with_connection: bool,
    was_reset: Rc<Cell<bool>>,
    gzip: Option<MultiGzDecoder<Vec<u8>>>,
    packed: Bytes,
    mask: Rc<Mask>,
    masker: Masker,
    pause: Option<Pin<Box<Sleep>>>,
    trailers: Option<HeaderMap>,
}

impl MaskedBody {
    pub fn new(source: Incoming, framing: Framing, mask: Rc<Mask>, was_reset: Rc<Cell<bool>>) -> Self {
        Self {
            source: Some(source).filter(|source| !source.is_end_stream()),
            ends_with_connection: framing.ends_with_connection,
            was_reset,
            gzip: framing.is_gzip.then(|| MultiGzDecoder::new(Vec::new())),
            packed: Bytes::new(),
            masker: Masker::new(mask.clone()),
            mask,
            pause: None,
            trailers: None,
        }
    }

    /// Takes one step, which may give no bytes.
    fn poll_bytes(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Vec<u8>>> {
        if let Some(gzip) = self.gzip.as_mut().filter(|_| !self.packed.is_empty()) {
            gzip.write_all(&self.packed.split_to(self.packed.len().min(PACKED_PIECE)))?;
            gzip.flush()?;
            return Poll::Ready(Ok(self.masker.push(&std::mem::take(gzip.get_mut()))));
        }
        let Some(source) = self.source.as_mut().filter(|source| !source.is_end_stream()) else {
            return Poll::Ready(self.end());
        };
        let Poll::Ready(frame) = Pin::new(source).poll_frame(context) else {
            return self.poll_pause(context).map(Ok);
        };
        self.pause = None;
        Poll::Ready(match frame.map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(data))) if self.gzip.is_some() => {
                self.packed = data;
                Ok(Vec::new())
            }
            Some(Ok(Ok(data))) => Ok(self.masker.push(&data)),
            Some(Ok(Err(trailers))) => {
                self.trailers = trailers.into_trailers().ok().map(|all| mask_headers(&all, &self.mask));
                self.end()
            }
            Some(Err(error))
                if self.ends_with_connection && !self.was_reset.get() && is_bare_close(&error) =>
            {
                self.end()
            }
            Some(Err(error)) => Err(io::Error::other(error)),
            None => self.end(),
        })
    }

    fn poll_pause(&mut self, context: &mut Context<'_>) -> Poll<Vec<u8>> {
        if !self.masker.is_holding() {
            return Poll::Pending;
        }
        ready!(self.pause.get_or_insert_with(|| Box::pin(sleep(PAUSE))).as_mut().poll(context));
        let bytes = self.masker.pause();
        if bytes.is_empty() { Poll::Pending } else { Poll::Ready(bytes) }
    }

    fn end(&mut self) -> io::Result<Vec<u8>> {
        self.source = None;
        let rest = self.gzip.take().map(MultiGzDecoder::finish).transpose()?.unwrap_or_default();
        Ok([self.masker.push(&rest), self.masker.finish()].concat())
    }
}

/// Many servers close without saying so in TLS, and clients accept that.
fn is_bare_close(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
}

impl Body for MaskedBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while self.source.is_some() {
            let bytes = ready!(self.poll_bytes(context))?;
            if !bytes.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(bytes.into()))));
            }
        }
        Poll::Ready(self.trailers.take().map(|trailers| Ok(Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_none() && self.trailers.is_none()
    }
}
