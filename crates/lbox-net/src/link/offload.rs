//! Makes the box's kernel cut a batch of datagrams apart (`UDP_SEGMENT`, which QUIC uses) before it
//! crosses the link. A raw socket would read the batch as one long datagram.
//!
//! The numbers are those of `linux/genetlink.h` and `linux/ethtool_netlink.h`.

use std::io;

use rustix::io::Errno;

use super::netlink::{Body, CHANGE, Netlink, REQUEST};

const GENL_HEADER: usize = 4;
const GENL_ID_CTRL: u16 = 16;
const CTRL_CMD_GETFAMILY: u8 = 3;
const CTRL_ATTR_FAMILY_ID: u16 = 1;
const CTRL_ATTR_FAMILY_NAME: u16 = 2;
const ETHTOOL_MSG_FEATURES_SET: u8 = 12;
const ETHTOOL_A_FEATURES_HEADER: u16 = 1;
const ETHTOOL_A_FEATURES_WANTED: u16 = 3;
const ETHTOOL_A_HEADER_DEV_NAME: u16 = 2;
const ETHTOOL_A_HEADER_FLAGS: u16 = 3;
const ETHTOOL_FLAG_OMIT_REPLY: u32 = 2;
const ETHTOOL_A_BITSET_BITS: u16 = 3;
const ETHTOOL_A_BITSET_BITS_BIT: u16 = 1;
const ETHTOOL_A_BITSET_BIT_NAME: u16 = 2;

/// `ethtool --features INTERFACE tx-udp-segmentation off`
pub fn send_datagrams_singly(interface: &str) -> io::Result<()> {
    let mut socket = Netlink::open(Some(rustix::net::netlink::GENERIC))?;
    let question = command(CTRL_CMD_GETFAMILY).text(CTRL_ATTR_FAMILY_NAME, "ethtool");
    let family = socket.ask(&question.message(GENL_ID_CTRL, REQUEST), GENL_HEADER, CTRL_ATTR_FAMILY_ID)?;
    let family = u16::from_ne_bytes(*family.first_chunk().ok_or(Errno::PROTO)?);

    let header = Body::default()
        .text(ETHTOOL_A_HEADER_DEV_NAME, interface)
        .bytes(ETHTOOL_A_HEADER_FLAGS, &ETHTOOL_FLAG_OMIT_REPLY.to_ne_bytes());
    // A bit that is named without a value is cleared.
    let bit = Body::default().text(ETHTOOL_A_BITSET_BIT_NAME, "tx-udp-segmentation");
    let bits = Body::default().nested(ETHTOOL_A_BITSET_BITS_BIT, bit);
    let change = command(ETHTOOL_MSG_FEATURES_SET)
        .nested(ETHTOOL_A_FEATURES_HEADER, header)
        .nested(ETHTOOL_A_FEATURES_WANTED, Body::default().nested(ETHTOOL_A_BITSET_BITS, bits));
    socket.send(&change.message(family, CHANGE), 1)
}

/// `struct genlmsghdr`
fn command(number: u8) -> Body {
    Body::new(&[number, 1, 0, 0])
}
