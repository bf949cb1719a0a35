//! The box's name server.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use hickory_resolver::proto::op::{Edns, Message, MessageType, OpCode, Query, ResponseCode};
use hickory_resolver::proto::rr::{self, DNSClass, RData, Record, RecordType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::resolver::Unresolved;
use super::{Gateway, listen};
use crate::Name;
use crate::link::{HOST_ADDRESS, OWN_RANGE, Station};
use crate::policy::is_loopback;

pub const MAX_QUERIES: usize = 256;
const MAX_DATAGRAM: u16 = 1232;
/// Short, so that a change of policy soon reaches clients that cache.
const TTL: u32 = 10;
const IDLE: Duration = Duration::from_secs(10);

pub async fn serve_udp(gateway: Rc<Gateway>, station: Rc<Station>, socket: UdpSocket) {
    let socket = Rc::new(socket);
    let slots = Arc::new(Semaphore::new(MAX_QUERIES));
    let mut datagram = [0; MAX_DATAGRAM as usize];
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((length, client)) = socket.recv_from(&mut datagram).await else {
            listen::pause().await;
            continue;
        };
        let Some(request) = decode(&datagram[..length]) else { continue };
        let (gateway, station, socket) = (gateway.clone(), station.clone(), socket.clone());
        spawn_local(async move {
            let limit = request.max_payload().min(MAX_DATAGRAM);
            if let Some(reply) = encode(&respond(&gateway, &station, &request).await, limit) {
                let _ = socket.send_to(&reply, client).await;
            }
            drop(slot);
        });
    }
}

pub async fn serve_tcp(gateway: &Gateway, station: &Station, mut client: TcpStream) -> io::Result<()> {
    loop {
        let length = timeout(IDLE, client.read_u16()).await??;
        let mut bytes = vec![0; length.min(MAX_DATAGRAM).into()];
        timeout(IDLE, client.read_exact(&mut bytes)).await??;
        let request = decode(&bytes).filter(|_| length <= MAX_DATAGRAM).ok_or(io::ErrorKind::InvalidData)?;
        let reply =
            encode(&respond(gateway, station, &request).await, u16::MAX).ok_or(io::ErrorKind::InvalidData)?;
        let length = u16::try_from(reply.len()).map_err(io::Error::other)?;
        timeout(IDLE, client.write_all(&[&length.to_be_bytes(), reply.as_slice()].concat())).await??;
    }
}

fn decode(bytes: &[u8]) -> Option<Message> {
    Message::from_vec(bytes).ok().filter(|message| message.metadata.message_type == MessageType::Query)
}

fn encode(response: &Message, limit: u16) -> Option<Vec<u8>> {
    let whole = response.to_vec().ok().filter(|bytes| bytes.len() <= limit.into());
    whole.or_else(|| response.truncate().to_vec().ok())
}

async fn respond(gateway: &Gateway, station: &Station, request: &Message) -> Message {
    let mut response = Message::response(request.metadata.id, request.metadata.op_code);
    response.metadata.recursion_desired = request.metadata.recursion_desired;
    response.metadata.recursion_available = true;
    if request.edns.is_some() {
        response.edns.insert(Edns::new()).set_max_payload(MAX_DATAGRAM);
    }
    match (request.metadata.op_code, request.queries.as_slice()) {
        (OpCode::Query, [query]) if query.query_class == DNSClass::IN => {
            response.queries.push(query.clone());
            match answer(gateway, station, query).await {
                Ok(records) => response.answers = records,
                Err(Unresolved::NoRecords) => {}
                Err(Unresolved::NoSuchName) => response.metadata.response_code = ResponseCode::NXDomain,
                Err(Unresolved::Unanswered) => response.metadata.response_code = ResponseCode::ServFail,
            }
        }
        _ => response.metadata.response_code = ResponseCode::NotImp,
    }
    response
}

async fn answer(gateway: &Gateway, station: &Station, query: &Query) -> Result<Vec<Record>, Unresolved> {
    use RecordType::{A, AAAA, ANY, AXFR, HTTPS, IXFR, PTR, SVCB};
    let text = as_text(&query.name).ok_or(Unresolved::NoSuchName)?;
    let record = |address: Ipv4Addr| Record::from_rdata(query.name.clone(), TTL, RData::A(address.into()));
    match station.look_up(&text) {
        Some([]) => return Err(Unresolved::NoSuchName),
        Some(peers) if query.query_type == A => return Ok(peers.iter().copied().map(record).collect()),
        Some(_) => return Err(Unresolved::NoRecords),
        None if station.is_closed => return Err(Unresolved::NoSuchName),
        None => {}
    }
    let name: Name = text.parse().map_err(|_| Unresolved::NoSuchName)?;
    let may_ask = {
        let policy = gateway.policy.borrow();
        policy.may_look_up(&name) && !name.means_the_host() && !policy.hosts.contains_key(&name)
    };
    match query.query_type {
        A => Ok(addresses(gateway, &name).await?.into_iter().map(record).collect()),
        // These would hand out addresses that the gateway did not note, or list the host's network.
        AAAA | HTTPS | SVCB | ANY | AXFR | IXFR | PTR => Err(Unresolved::NoRecords),
        kind if may_ask => gateway.resolver.records(&name, kind).await,
        _ => Err(Unresolved::NoRecords),
    }
}

async fn addresses(gateway: &Gateway, name: &Name) -> Result<Vec<Ipv4Addr>, Unresolved> {
    let (may_look_up, personal) = {
        let policy = gateway.policy.borrow();
        (policy.may_look_up(name), policy.hosts.contains_key(name))
    };
    if name.means_the_host() {
        return Ok(vec![HOST_ADDRESS]);
    }
    if name.is_within("localhost") && !personal {
        return Ok(vec![Ipv4Addr::LOCALHOST]);
    }
    // Otherwise the box gets a stand-in, so that it connects and can be asked about, or told why not.
    let found = if may_look_up { gateway.resolve(name).await? } else { Vec::new() };
    let real: Vec<_> = found.into_iter().filter_map(leaves_the_box).collect();
    let mut names = gateway.names.borrow_mut();
    if real.is_empty() {
        return Ok(vec![names.stand_in(name)]);
    }
    real.iter().for_each(|address| names.remember(name, *address));
    Ok(real)
}

/// The address, if a connection to it from the box would arrive here and mean the same.
fn leaves_the_box(address: IpAddr) -> Option<Ipv4Addr> {
    match address {
        IpAddr::V4(v4) if !is_loopback(address) && !OWN_RANGE.contains(&v4) => Some(v4),
        _ => None,
    }
}

fn as_text(name: &rr::Name) -> Option<String> {
    // On the wire a label may hold a dot, which would read as a boundary that is not there.
    let label = |bytes| str::from_utf8(bytes).ok().filter(|label| !label.contains('.'));
    Some(name.iter().map(label).collect::<Option<Vec<_>>>()?.join(".").to_ascii_lowercase())
}
