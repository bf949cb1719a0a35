//! The IPv4, UDP and ICMP packets that the gateway reads and writes itself (RFC 791, 768 and 792).

use std::net::{Ipv4Addr, SocketAddrV4};

const IP_HEADER: usize = 20;
const UDP_HEADER: usize = 8;
pub const IPPROTO_ICMP: u8 = 1;
const IPPROTO_UDP: u8 = 17;
/// ICMP's type and code.
pub const PORT_UNREACHABLE: [u8; 2] = [3, 3];
const MORE_FRAGMENTS: u16 = 0x2000;
const TTL: u8 = 64;
/// What fits the link's MTU of 1500.
const FRAGMENT: usize = 1480;
pub const MAX_PACKET: usize = u16::MAX as usize;

/// A datagram from the box.
#[derive(Debug, PartialEq, Eq)]
pub struct Datagram {
    pub from: SocketAddrV4,
    pub to: SocketAddrV4,
    packet: Vec<u8>,
    payload_at: usize,
}

impl Datagram {
    /// The kernel has already put fragments together. The checksum is not read: a veth leaves it unfinished.
    pub fn parse(mut packet: Vec<u8>) -> Option<Self> {
        let udp_at = usize::from(packet.first()? & 0xf) * 4;
        let number = |at| packet.get(at..)?.first_chunk().copied().map(u16::from_be_bytes);
        let address = |at| packet.get(at..)?.first_chunk::<4>().copied().map(Ipv4Addr::from);
        let from = SocketAddrV4::new(address(12)?, number(udp_at)?);
        let to = SocketAddrV4::new(address(16)?, number(udp_at + 2)?);
        let (payload_at, end) = (udp_at + UDP_HEADER, udp_at + usize::from(number(udp_at + 4)?));
        if udp_at < IP_HEADER || !(payload_at..=packet.len()).contains(&end) {
            return None;
        }
        packet.truncate(end);
        packet.shrink_to_fit();
        Some(Self { from, to, packet, payload_at })
    }

    pub fn payload(&self) -> &[u8] {
        &self.packet[self.payload_at..]
    }

    /// The headers alone, which are all that an answer needs.
    pub fn heading(&self) -> Self {
        Self { packet: self.packet[..self.payload_at].to_vec(), ..*self }
    }

    /// The packet that tells the sender that nothing listens there.
    pub fn port_unreachable(&self) -> Vec<u8> {
        let mut message = [&PORT_UNREACHABLE[..], &[0; 6], &self.packet[..self.payload_at]].concat();
        let sum = checksum(&message);
        message[2..4].copy_from_slice(&sum.to_be_bytes());
        ip(IPPROTO_ICMP, *self.to.ip(), *self.from.ip(), 0, 0, &message)
    }
}

/// The fragments of a datagram, or none if IPv4 cannot carry it. The kernel would replace an `id` of 0.
pub fn udp(from: SocketAddrV4, to: SocketAddrV4, id: u16, payload: &[u8]) -> Vec<Vec<u8>> {
    let length = UDP_HEADER + payload.len();
    if IP_HEADER + length > MAX_PACKET {
        return Vec::new();
    }
    // A checksum of 0 means none, and nothing on a veth damages a packet.
    let header = [from.port(), to.port(), short(length), 0].map(u16::to_be_bytes);
    let whole = [header.as_flattened(), payload].concat();
    let fragment = |(part, at): (&[u8], usize)| {
        let more = if at + part.len() < length { MORE_FRAGMENTS } else { 0 };
        ip(IPPROTO_UDP, *from.ip(), *to.ip(), id.max(1), more | short(at / 8), part)
    };
    whole.chunks(FRAGMENT).zip((0..).step_by(FRAGMENT)).map(fragment).collect()
}

/// The kernel fills in the checksum.
fn ip(protocol: u8, from: Ipv4Addr, to: Ipv4Addr, id: u16, fragment: u16, body: &[u8]) -> Vec<u8> {
    let words = [0x4500, short(IP_HEADER + body.len()), id, fragment].map(u16::to_be_bytes);
    [words.as_flattened(), &[TTL, protocol, 0, 0], &from.octets(), &to.octets(), body].concat()
}

fn short(length: usize) -> u16 {
    u16::try_from(length).expect("it lies within a packet")
}

/// RFC 1071, for an even number of bytes.
fn checksum(bytes: &[u8]) -> u16 {
    let add = |sum: u16, pair: &[u8; 2]| {
        let (sum, carry) = sum.overflowing_add(u16::from_be_bytes(*pair));
        sum + u16::from(carry)
    };
    !bytes.as_chunks().0.iter().fold(0, add)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HERE: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, 1), 4000);
    const THERE: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(203, 0, 113, 1), 123);

    #[test]
    fn a_datagram_too_large_for_ipv4_is_left_out() {
        assert_eq!(udp(HERE, THERE, 1, &vec![0; 65507]).len(), 45);
        assert!(udp(HERE, THERE, 1, &vec![0; 65508]).is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_packet_is_dropped_or_read_within_its_bounds(
            payload in vec(any::<u8>(), 0..80), at in 0..28usize, byte: u8, keep in 0..120usize,
        ) {
            let mut packet = udp(HERE, THERE, 1, &payload).remove(0);
            let whole = Datagram::parse(packet.clone()).unwrap();
            prop_assert_eq!((whole.from, whole.to, whole.payload()), (HERE, THERE, &payload[..]));
            packet[at] = byte;
            packet.truncate(keep);
            if let Some(datagram) = Datagram::parse(packet) {
                prop_assert!(datagram.payload().len() <= payload.len());
                prop_assert_eq!(checksum(&datagram.port_unreachable()[IP_HEADER..]), 0);
            }
        }
    }
}
