//! The world's name server, which knows only what a test tells it.

use std::net::{IpAddr, UdpSocket};
use std::sync::{Arc, Mutex};

const A: u16 = 1;
const AAAA: u16 = 28;
const HEADER: usize = 12;
const NO_SUCH_NAME: u8 = 3;

#[derive(Debug)]
pub struct Dns {
    socket: UdpSocket,
    zone: Arc<Mutex<Zone>>,
}

#[derive(Debug, Default)]
struct Zone {
    records: Vec<(String, IpAddr)>,
    queries: Vec<String>,
}

impl Dns {
    pub(super) fn start() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:53").unwrap();
        let dns = Self { socket: socket.try_clone().unwrap(), zone: Arc::default() };
        let zone = dns.zone.clone();
        std::thread::spawn(move || {
            let mut query = [0; 1500];
            while let Ok((length @ 1.., client)) = socket.recv_from(&mut query) {
                if let Some(answer) = zone.lock().unwrap().answer(&query[..length]) {
                    let _ = socket.send_to(&answer, client);
                }
            }
        });
        dns
    }

    pub fn add(&self, name: &str, address: &str) {
        self.zone.lock().unwrap().records.push((name.into(), address.parse().unwrap()));
    }

    pub fn remove(&self, name: &str) {
        self.zone.lock().unwrap().records.retain(|(known, _)| known != name);
    }

    /// The names asked for so far, in lower case and without the final dot.
    pub fn queries(&self) -> Vec<String> {
        self.zone.lock().unwrap().queries.clone()
    }
}

impl Drop for Dns {
    fn drop(&mut self) {
        // An empty datagram ends the thread.
        let _ = self.socket.send_to(&[], "127.0.0.1:53");
    }
}

impl Zone {
    fn answer(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let (mut labels, mut at) = (Vec::new(), HEADER);
        while let length @ 1.. = usize::from(*query.get(at)?) {
            labels.push(String::from_utf8_lossy(query.get(at + 1..at + 1 + length)?).to_lowercase());
            at += 1 + length;
        }
        let (name, question) = (labels.join("."), query.get(HEADER..at + 5)?);
        let kind = u16::from_be_bytes([query[at + 1], query[at + 2]]);
        self.queries.push(name.clone());

        let known: Vec<_> = self.records.iter().filter(|(known, _)| *known == name).collect();
        let addresses = known.iter().filter_map(|(_, address)| match (kind, address) {
            (A, IpAddr::V4(address)) => Some(address.octets().to_vec()),
            (AAAA, IpAddr::V6(address)) => Some(address.octets().to_vec()),
            _ => None,
        });
        let addresses: Vec<_> = addresses.collect();
        let status = if known.is_empty() { NO_SUCH_NAME } else { 0 };
        let count = u8::try_from(addresses.len()).ok()?;

        // A recursive server's response, with the question and `count` answers.
        let mut answer = vec![query[0], query[1], 0x81, 0x80 | status, 0, 1, 0, count, 0, 0, 0, 0];
        answer.extend(question);
        for address in addresses {
            // A pointer to the question's name, its type and class, and a TTL of 0.
            answer.extend([0xc0, 12]);
            answer.extend(&question[question.len() - 4..]);
            answer.extend([0, 0, 0, 0, 0, u8::try_from(address.len()).ok()?]);
            answer.extend(address);
        }
        Some(answer)
    }
}
