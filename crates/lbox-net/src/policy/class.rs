//! Which addresses are the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Public,
    Loopback,
    /// One of the host's own addresses, or a neighbour in its subnet.
    HostNetwork,
    Private,
    CarrierNat,
    LinkLocal,
    Multicast,
    Reserved,
}

impl Class {
    /// `interfaces` holds the host's addresses, each with its subnet.
    pub fn of(address: IpAddr, interfaces: &[IpNet]) -> Self {
        let class = match address {
            IpAddr::V4(address) => of_v4(address),
            IpAddr::V6(address) => match embedded(address) {
                Some(inner) => Self::of(inner.into(), interfaces),
                None => of_v6(address),
            },
        };
        if class == Self::Public && interfaces.iter().any(|subnet| subnet.contains(&address)) {
            return Self::HostNetwork;
        }
        class
    }

    /// Completes "it is ...".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Public => "on the public internet",
            Self::Loopback => "on the host's loopback",
            Self::HostNetwork => "on the host's own network",
            Self::Private => "a private address",
            Self::CarrierNat => "a carrier-grade NAT address",
            Self::LinkLocal => "a link-local address",
            Self::Multicast => "a multicast address",
            Self::Reserved => "a reserved address",
        }
    }
}

/// Whether dialling this reaches the host's loopback, as the unspecified address does on Linux.
pub fn is_loopback(address: IpAddr) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || address.is_unspecified()
}

fn of_v4(address: Ipv4Addr) -> Class {
    match address.octets() {
        [127, ..] | [0, 0, 0, 0] => Class::Loopback,
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => Class::Private,
        [100, 64..=127, ..] => Class::CarrierNat,
        [169, 254, ..] => Class::LinkLocal,
        [224..=239, ..] => Class::Multicast,
        [0 | 240..=255, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => Class::Reserved,
        // Azure serves its virtual machines' configuration from this address.
        [168, 63, 129, 16] => Class::Reserved,
        _ => Class::Public,
    }
}

fn of_v6(address: Ipv6Addr) -> Class {
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Class::Loopback,
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Class::Private,
        [0xfe80..=0xfebf, ..] => Class::LinkLocal,
        [0xff00..=0xffff, ..] => Class::Multicast,
        // Protocol assignments, among them Teredo, which tunnels to IPv4 addresses.
        [0x2001, 0..=0x1ff, ..] => Class::Reserved,
        [0x2000..=0x3fff, ..] => Class::Public,
        _ => Class::Reserved,
    }
}

/// The IPv4 address that an IPv4-mapped, NAT64 or 6to4 address leads to.
pub fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low))),
        _ => None,
    }
}
