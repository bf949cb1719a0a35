//! One client of the agent protocol. Nothing that it sends is passed on as it came.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use std::{io, thread};

use lbox_audit::Event;
use lbox_base::Result;
use lbox_keys::Key;

use super::callers::{MAX_CONNECTIONS, SharedMemory};
use super::{PAUSE, Shared};
use crate::ask::quoted;
use crate::control::PATIENCE;
use crate::in_box::Refusal;
use crate::purpose::Binds;
use crate::wire::{self, Request, Writer};
use crate::{Caller, lock, upstream_agent};

/// Plain `ssh` says nothing of a refusal but the key's comment.
const ADVICE: &str = "(to approve its use, run `lbox ssh-agent` on the host)";

pub struct Connection {
    pub shared: Arc<Shared>,
    pub stream: UnixStream,
    pub caller: Caller,
    pub memory: SharedMemory,
    pub binds: Binds,
    pub object: Option<Vec<u8>>,
    refusal: Option<Refusal>,
}

pub fn spawn(shared: &Arc<Shared>, stream: UnixStream, caller: Caller) -> io::Result<()> {
    let too_many = || io::Error::other(format!("the box has {MAX_CONNECTIONS} open already"));
    let memory = shared.callers.admit(&caller).ok_or_else(too_many)?;
    stream.set_nonblocking(false)?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let (binds, object, refusal) = Default::default();
    let connection = Connection { shared: shared.clone(), stream, caller, memory, binds, object, refusal };
    thread::Builder::new().spawn(move || connection.serve()).map(drop)
}

impl Connection {
    fn serve(mut self) -> io::Result<()> {
        loop {
            let reply = match wire::read_frame(&self.stream) {
                Ok(message) => self.reply_to(&message),
                // There is no telling where the next message starts.
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    let reply = self.reject(error.to_string());
                    return wire::write_frame(&self.stream, &reply);
                }
                Err(error) => return Err(error),
            };
            wire::write_frame(&self.stream, &reply)?;
        }
    }

    fn reply_to(&mut self, message: &[u8]) -> Vec<u8> {
        let success = Writer::message(wire::SUCCESS);
        let reply = match Request::parse(message) {
            Ok(Request::List) => self.list().unwrap_or_else(|report| self.refuse(report.message)),
            Ok(Request::Sign { key, data, flags }) => match self.sign(key, data, flags) {
                Ok(signature) => Writer::message(wire::SIGN_ANSWER).bytes(signature),
                Err(reason) => self.refuse(reason),
            },
            Ok(Request::Bind(bind)) => match self.binds.add(bind) {
                Ok(()) => success,
                Err(reason) => return self.reject(reason.into()),
            },
            Ok(Request::Object(object)) => {
                self.object = Some(object.into());
                success
            }
            Ok(Request::Destination { host, port }) => {
                lock(&self.memory).hint(host, port);
                success
            }
            Ok(Request::LastRefusal) => {
                match self.refusal.clone().or(lock(&self.memory).last_refusal.clone()) {
                    Some(Refusal { id, reason }) => success.u64(id).bytes(reason),
                    None => Writer::message(wire::FAILURE),
                }
            }
            Ok(Request::UnknownExtension(name)) => {
                return self.reject(format!("unknown extension {}", quoted(&String::from_utf8_lossy(name))));
            }
            Ok(Request::Unsupported(kind)) => {
                return self.reject(format!("type {kind} is neither listing keys nor signing"));
            }
            Err(malformed) => return self.reject(malformed.to_string()),
        };
        reply.finish()
    }

    fn list(&self) -> Result<Writer> {
        let (keys, _) = self.keys()?;
        self.record_routine(Event::KeysListed { count: keys.len() });
        let can_ask = self.shared.desk.can_ask(&self.caller);
        let reply = Writer::message(wire::LIST_ANSWER).count(keys.len());
        Ok(keys.iter().fold(reply, |reply, key| {
            let comment = key.name.as_ref().unwrap_or(&key.comment);
            reply.bytes(&key.blob).bytes(if can_ask {
                comment.clone()
            } else {
                format!("{comment} {ADVICE}")
            })
        }))
    }

    /// The keys that the caller may use, and the agent that was asked for them.
    pub fn keys(&self) -> Result<(Vec<Key>, Option<PathBuf>)> {
        let upstream = upstream_agent(&self.shared.places)?;
        let keys = self.shared.keyring.visible_to(self.caller.project.as_deref(), upstream.as_deref())?;
        Ok((keys, upstream))
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        lbox_audit::append(&self.caller.audit, event)
    }

    /// Public keys are no secret, so a record that cannot be written stops only signatures.
    fn record_routine(&self, event: Event) {
        let event = lock(&self.memory).throttle(event, Instant::now());
        let _ = event.map(|event| self.record(&event));
    }

    /// Fails a proper request, and keeps the reason for the box to fetch.
    fn refuse(&mut self, reason: String) -> Writer {
        self.refusal = Some(lock(&self.memory).refuse(reason));
        Writer::message(wire::FAILURE)
    }

    /// Fails a message that should not have been sent, slowly enough that a flood of them costs little.
    fn reject(&self, reason: String) -> Vec<u8> {
        self.record_routine(Event::MessageRefused { reason });
        thread::sleep(PAUSE);
        vec![wire::FAILURE]
    }
}
