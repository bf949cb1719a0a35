//! The gateway's end of the control socket.

use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::thread;

use lbox_base::{Channel, Context, Report, Result};
use serde::Serialize;
use serde_json::Value;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};

use super::{Gateway, door, intercept, listen, ports};
use crate::control::{RESTART, Request, VERSION};
use crate::{Origin, Status};

type Job = (Request, oneshot::Sender<Result<Value>>);

pub async fn serve(gateway: Rc<Gateway>, listener: UnixListener) -> Infallible {
    let (jobs, mut queue) = mpsc::channel::<Job>(16);
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                if let Err(error) = accepted.and_then(|(stream, _)| attend(stream, jobs.clone())) {
                    gateway.log.note(&format!("cannot take a control connection: {error}"));
                    listen::pause().await;
                }
            }
            Some((request, reply)) = queue.recv() => {
                let _ = reply.send(carry_out(&gateway, request).await);
            }
        }
    }
}

/// A `Channel` blocks, so each client has a thread for as long as it stays.
fn attend(stream: UnixStream, jobs: mpsc::Sender<Job>) -> io::Result<()> {
    let stream = stream.into_std()?;
    stream.set_nonblocking(false)?;
    let channel = Channel::from(stream);
    thread::Builder::new().spawn(move || {
        while let Ok((version, request)) = channel.receive() {
            let answer = decode(version, request).and_then(|request| {
                let (reply, answer) = oneshot::channel();
                let _ = jobs.blocking_send((request, reply));
                answer.blocking_recv().context("the gateway is stopping")?
            });
            if channel.send(&answer).is_err() {
                break;
            }
        }
    })?;
    Ok(())
}

fn decode(version: u32, request: Value) -> Result<Request> {
    let request = if version == VERSION {
        serde_json::from_value(request).context("the gateway cannot read the request")
    } else {
        Err(Report::new(format!(
            "the box's gateway speaks version {VERSION}, and this lbox version {version}"
        )))
    };
    request.map_err(|report| report.or_hint(RESTART))
}

async fn carry_out(gateway: &Rc<Gateway>, request: Request) -> Result<Value> {
    match request {
        Request::SetPolicy(policy) => {
            gateway.policy.send_replace(policy);
            ports::watch::apply_policy(gateway);
            encode(())
        }
        Request::SetSecrets(secrets) => encode(intercept::set_secrets(gateway, secrets)?),
        Request::Answer { host, answer, until_stop } => {
            gateway.asks.settle(&host, answer, until_stop);
            encode(())
        }
        Request::Check(destination) => encode(gateway.explain(&destination).await),
        Request::Forward(forward) => encode(ports::forward(gateway, forward, Origin::Declared)?),
        Request::AddPort(forward) => encode(ports::forward(gateway, forward, Origin::Added)?),
        Request::RemovePort(port) => encode(gateway.ports.borrow_mut().remove(None, port)),
        Request::RemoveServicePort(service, port) => {
            let service = gateway.port_owner(Some(service))?;
            encode(gateway.ports.borrow_mut().remove(service.as_deref(), port))
        }
        Request::Ports => {
            ports::watch::look(gateway).await;
            encode(gateway.ports.borrow().list())
        }
        Request::PublishEditor { socket, preferred } => encode(door::publish(gateway, socket, preferred)?),
        Request::EditorTicket => encode(door::ticket_url(gateway)?),
        Request::FlushRecord => {
            gateway.recorder.flush().await;
            encode(())
        }
        Request::Policy => encode(&*gateway.policy.borrow()),
        Request::Status => encode(status(gateway)),
        Request::Refusals { since } => encode(gateway.log.refusals(since)),
    }
}

fn status(gateway: &Gateway) -> Status {
    let door = gateway.door.borrow();
    Status {
        forwards: gateway.ports.borrow().forwards(),
        editor: door.as_ref().map(|door| door.address.clone()),
        editor_windows: door.as_ref().map_or(0, |door| door.open_websockets()),
        editor_idle_seconds: door.as_ref().and_then(|door| door.idle_seconds()),
    }
}

fn encode(answer: impl Serialize) -> Result<Value> {
    serde_json::to_value(answer).context("the gateway cannot write its answer")
}
