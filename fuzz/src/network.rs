//! What the gateway reads from a box, and the rules that it judges by.

#[path = "../../crates/lbox-net/src/policy/claims/mod.rs"]
mod claims;
#[path = "../../crates/lbox-net/src/link/packet.rs"]
mod packet;

use claims::{Claim, Reader};
use lbox_net::{Destination, Host, Mode, Policy, Rule, Verdict};
use packet::Datagram;

use crate::input::{assert_inert, parts, pieces};

/// A client cannot hide the host that it names by how it cuts its TLS hello or HTTP requests.
pub fn claims(data: &[u8]) {
    let whole = Reader::new(443).read(data);
    let mut reader = Reader::new(443);
    let cut: Vec<_> = pieces(data).flat_map(|piece| reader.read(piece)).collect();
    assert!(reader.undecided() <= data.len());

    // Only its length tells a SOCKS greeting from the start of other protocols.
    let is_socks = |claim: &Claim| matches!(claim, Claim::Unreadable(why) if why.contains("SOCKS"));
    if !whole.iter().chain(&cut).any(is_socks) {
        assert_eq!(whole, cut);
    }
}

pub fn packet(data: &[u8]) {
    let Some(datagram) = Datagram::parse(data.into()) else { return };
    assert_eq!(datagram.heading().port_unreachable(), datagram.port_unreachable());
    if let [written] = &packet::udp(datagram.from, datagram.to, 1, datagram.payload())[..] {
        let read = Datagram::parse(written.clone()).expect("a packet of the gateway's own");
        assert_eq!((read.from, read.to, read.payload()), (datagram.from, datagram.to, datagram.payload()));
    }
}

/// Parts: a rule and a destination. Both can be written out and read back, and a rule denies all that it allows.
pub fn rule(data: &[u8]) {
    let [rule, destination] = parts(data);
    let Ok(rule) = rule.parse::<Rule>() else { return };
    assert_eq!(rule.to_string().parse().as_ref(), Ok(&rule));
    assert_inert(rule.allow_command(), "");

    let Ok(destination) = destination.parse::<Destination>() else { return };
    assert_eq!(destination.to_string().parse().map(|it: Destination| it.rule()), Ok(destination.rule()));
    let (names, address) = match destination.host {
        Host::Name(name) => (vec![name], None),
        Host::Address(address) => (Vec::new(), Some(address)),
    };
    let verdict =
        |policy: Policy| policy.decide(&names, address, destination.port, destination.transport).verdict;
    let allowing = Policy { mode: Mode::Allowlist, allow: vec![rule.clone()], ..Policy::default() };
    assert_eq!(verdict(Policy { deny: vec![rule], ..allowing }), Verdict::Deny);
}
