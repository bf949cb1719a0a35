//! Datagrams that the box sends. Each pair of ports is a flow, which is checked as a connection is.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::net::RecvFlags;
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{spawn_local, yield_now};
use tokio::time::{Instant, sleep_until};

use super::record::Counts;
use super::route::NoRoute;
use super::target::Target;
use super::{Gateway, listen};
use crate::link::{DNS_PORT, Datagram, Datagrams, GATEWAY_ADDRESS, MAX_PACKET, Station};

/// One more ends the flow that has been idle for longest.
const MAX_FLOWS: usize = 512;
/// The least that RFC 4787 lets a NAT wait.
const IDLE: Duration = Duration::from_secs(120);
/// Datagrams beyond this many bytes are lost while their flows are being checked.
const MAX_WAITING: usize = 2 << 20;
/// Roughly what a waiting datagram takes besides its payload.
const OVERHEAD: usize = 256;

type Waiting = (Datagram, OwnedSemaphorePermit);

/// Dropping it ends the flow.
struct Handle {
    queue: UnboundedSender<Waiting>,
    last_used: Rc<Cell<Instant>>,
}

struct Relay {
    gateway: Rc<Gateway>,
    station: Rc<Station>,
    link: Datagrams,
    flows: RefCell<HashMap<(SocketAddrV4, SocketAddrV4), Handle>>,
    room: Arc<Semaphore>,
}

pub async fn serve(gateway: Rc<Gateway>, station: Rc<Station>, link: Datagrams) {
    let room = Arc::new(Semaphore::new(MAX_WAITING));
    let relay = Rc::new(Relay { gateway, station, link, flows: RefCell::default(), room });
    loop {
        match relay.link.receive().await {
            Ok(Some(datagram)) if is_for_a_server(datagram.to) => relay.take(datagram),
            Ok(_) => {}
            Err(_) => listen::pause().await,
        }
        // The flow gets its turn first, so a burst neither piles up nor starves the connections.
        yield_now().await;
    }
}

/// The gateway's name server has a socket of its own, and nobody may refuse a broadcast.
fn is_for_a_server(to: SocketAddrV4) -> bool {
    to != SocketAddrV4::new(GATEWAY_ADDRESS, DNS_PORT) && !to.ip().is_broadcast() && !to.ip().is_multicast()
}

impl Relay {
    fn take(self: &Rc<Self>, datagram: Datagram) {
        let cost = u32::try_from(datagram.payload().len() + OVERHEAD).unwrap_or(u32::MAX);
        let Ok(permit) = self.room.clone().try_acquire_many_owned(cost) else { return };
        let (key, mut flows) = ((datagram.from, datagram.to), self.flows.borrow_mut());
        if let Some(flow) = flows.get(&key).filter(|flow| !flow.queue.is_closed()) {
            let _ = flow.queue.send((datagram, permit));
            return;
        }
        flows.retain(|_, flow| !flow.queue.is_closed());
        if flows.len() == MAX_FLOWS
            && let Some((&idlest, _)) = flows.iter().min_by_key(|(_, flow)| flow.last_used.get())
        {
            flows.remove(&idlest);
        }
        let ((queue, waiting), last_used) = (mpsc::unbounded_channel(), Rc::new(Cell::new(Instant::now())));
        flows.insert(key, Handle { queue, last_used: last_used.clone() });
        spawn_local(Flow { relay: self.clone(), waiting, last_used }.run((datagram, permit)));
    }
}

struct Flow {
    relay: Rc<Relay>,
    waiting: UnboundedReceiver<Waiting>,
    last_used: Rc<Cell<Instant>>,
}

impl Flow {
    async fn run(mut self, first: Waiting) {
        let (relay, heading) = (self.relay.clone(), first.0.heading());
        let Relay { gateway, station, link, .. } = &*relay;
        match self.carry(first).await {
            Ok(()) => return,
            Err(NoRoute::Refused(refusal)) => {
                gateway.log.refused(&refusal);
                gateway.record_refusal(station, &refusal);
            }
            Err(NoRoute::Failed(why)) => {
                gateway.log.note(&format!("cannot reach {}/udp: {why}", gateway.describe(heading.to)));
            }
        }
        link.refuse(&heading);
    }

    async fn carry(&mut self, first: Waiting) -> Result<(), NoRoute> {
        let Relay { gateway, station, link, .. } = &*self.relay;
        let (heading, failed) = (first.0.heading(), |error: io::Error| NoRoute::Failed(error.to_string()));
        let mut policy = gateway.policy.subscribe();
        // Boxed, so that an open flow does not keep the memory that opening it took.
        let mut target = Box::pin(gateway.route_udp(heading.to)).await?;
        let server = connect(&target).map_err(failed)?;
        target.addresses = vec![server.peer_addr().map_err(failed)?.ip()];
        let counts = Arc::<Counts>::default();
        let _meter = gateway.meter(station, &target.described, counts.clone());
        let mut next = Some(first);
        loop {
            if let Some((datagram, _permit)) = next.take() {
                counts.sent(server.send(datagram.payload()).await.map_err(failed)?);
            }
            tokio::select! {
                biased;
                _ = policy.changed() => Box::pin(gateway.check_again(&target)).await?,
                waiting = self.waiting.recv() => match waiting {
                    Some(waiting) => next = Some(waiting),
                    None => return Ok(()),
                },
                reply = receive(&server) => {
                    let reply = reply.map_err(failed)?;
                    counts.received(reply.len());
                    link.reply(&heading, &reply);
                }
                () = sleep_until(self.last_used.get() + IDLE) => return Ok(()),
            }
            self.last_used.set(Instant::now());
        }
    }
}

/// To the first address that the host has a route to. Being connected, the socket hears nobody else.
fn connect(target: &Target) -> io::Result<UdpSocket> {
    let mut outcome = Err(io::Error::other("the host cannot resolve it"));
    for address in &target.addresses {
        let any: IpAddr =
            if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        outcome = outcome.or_else(|_| {
            let socket = std::net::UdpSocket::bind(SocketAddr::new(any, 0))?;
            socket.connect(SocketAddr::new(*address, target.port))?;
            socket.set_nonblocking(true)?;
            UdpSocket::from_std(socket)
        });
    }
    outcome
}

/// The next reply, or the server's own refusal. A flow that waits holds no buffer.
async fn receive(server: &UdpSocket) -> io::Result<Vec<u8>> {
    let receive = || {
        let mut bytes = Vec::with_capacity(MAX_PACKET);
        rustix::net::recv(server, spare_capacity(&mut bytes), RecvFlags::empty())?;
        Ok(bytes)
    };
    server.async_io(Interest::READABLE | Interest::ERROR, receive).await
}
