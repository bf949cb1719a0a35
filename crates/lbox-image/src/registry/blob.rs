//! A blob as one unbroken stream, resumed where a connection fails.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::blocking::Response;
use reqwest::header::{HeaderMap, HeaderValue, RANGE};

use super::{BACKOFF, Registry};
use crate::Progress;
use crate::error::{Error, Result};
use crate::manifest::Blob;

/// A connection that brings this much earns a fresh set of attempts.
const HEADWAY: u64 = 1 << 20;

/// Yields exactly the size that the manifest states. It does not check the digest.
pub struct Download<'a> {
    registry: &'a Registry<'a>,
    blob: &'a Blob,
    progress: &'a dyn Progress,
    cancelled: &'a AtomicBool,
    response: Option<Response>,
    position: u64,
    attempts: usize,
    last_failure_at: u64,
    failure: Option<Error>,
}

impl<'a> Download<'a> {
    pub fn new(
        registry: &'a Registry,
        blob: &'a Blob,
        progress: &'a dyn Progress,
        cancelled: &'a AtomicBool,
    ) -> Self {
        let (response, failure) = (None, None);
        Self {
            registry,
            blob,
            progress,
            cancelled,
            response,
            position: 0,
            attempts: 0,
            last_failure_at: 0,
            failure,
        }
    }

    /// Why reading failed. It is kept here, because decoders do not pass errors on unchanged.
    pub fn into_failure(self) -> Option<Error> {
        self.failure
    }

    fn read_with_retries(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            if self.cancelled.load(Ordering::Relaxed) {
                return Err(Error::Cancelled);
            }
            let error = match self.read_once(buffer) {
                Err(error) if error.is_transient() => error,
                read => return read,
            };
            if self.position - self.last_failure_at >= HEADWAY {
                self.attempts = 0;
            }
            let Some(wait) = BACKOFF.get(self.attempts) else { return Err(error) };
            (self.attempts, self.last_failure_at) = (self.attempts + 1, self.position);
            self.progress.layer_retrying(self.blob.digest.short(), &error.to_string());
            std::thread::sleep(*wait);
        }
    }

    fn read_once(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut response = self.response.take().map_or_else(|| self.open(), Ok)?;
        let read = (&mut response).take(self.blob.size - self.position).read(buffer);
        let count = read.map_err(|error| self.registry.http.broken(response.url(), &error))?;
        if count == 0 {
            let cause = format!("the layer ends after {} of {} bytes", self.position, self.blob.size);
            return Err(Error::Malformed { what: "image", cause });
        }
        self.response = Some(response);
        self.position += count as u64;
        self.progress.layer_advanced(self.blob.digest.short(), count as u64);
        Ok(count)
    }

    fn open(&self) -> Result<Response> {
        let range = HeaderValue::from_str(&format!("bytes={}-", self.position)).ok();
        let headers = HeaderMap::from_iter(range.filter(|_| self.position > 0).map(|range| (RANGE, range)));
        let mut response = self.registry.get(&format!("blobs/{}", self.blob.digest), &headers, "layer")?;
        // A server may ignore the range and start again.
        if response.status() != 206 {
            let skipped = io::copy(&mut (&mut response).take(self.position), &mut io::sink());
            skipped.map_err(|error| self.registry.http.broken(response.url(), &error))?;
        }
        Ok(response)
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() || self.position == self.blob.size {
            return Ok(0);
        }
        if self.failure.is_none() {
            match self.read_with_retries(buffer) {
                Ok(count) => return Ok(count),
                Err(error) => self.failure = Some(error),
            }
        }
        Err(io::Error::other("the download failed"))
    }
}
