//! The gateway's one nftables rule, in the numbers of `linux/netfilter/nf_tables.h`:
//!
//! ```text
//! table ip lbox {
//!     chain catch {
//!         type nat hook prerouting priority dstnat
//!         meta l4proto tcp redirect to :PORT
//!     }
//! }
//! ```

use std::io;

use super::netlink::{Body, CREATE, Netlink, REQUEST};

const TABLE: &str = "lbox";
const CHAIN: &str = "catch";

const NFNL_SUBSYS_NFTABLES: u8 = 10;
const NFNL_MSG_BATCH_BEGIN: u16 = 16;
const NFNL_MSG_BATCH_END: u16 = 17;
const NFT_MSG_NEWTABLE: u8 = 0;
const NFT_MSG_NEWCHAIN: u8 = 3;
const NFT_MSG_NEWRULE: u8 = 6;
const NFPROTO_IPV4: u8 = 2;
const IPPROTO_TCP: u8 = 6;
const NF_INET_PRE_ROUTING: u32 = 0;
const NF_IP_PRI_NAT_DST: i32 = -100;
const NFT_REG_1: u32 = 1;
const NFT_META_L4PROTO: u32 = 16;
const NFT_CMP_EQ: u32 = 0;

const NFTA_TABLE_NAME: u16 = 1;
const NFTA_CHAIN_TABLE: u16 = 1;
const NFTA_CHAIN_NAME: u16 = 3;
const NFTA_CHAIN_HOOK: u16 = 4;
const NFTA_CHAIN_TYPE: u16 = 7;
const NFTA_HOOK_HOOKNUM: u16 = 1;
const NFTA_HOOK_PRIORITY: u16 = 2;
const NFTA_RULE_TABLE: u16 = 1;
const NFTA_RULE_CHAIN: u16 = 2;
const NFTA_RULE_EXPRESSIONS: u16 = 4;
const NFTA_LIST_ELEM: u16 = 1;
const NFTA_EXPR_NAME: u16 = 1;
const NFTA_EXPR_DATA: u16 = 2;
const NFTA_DATA_VALUE: u16 = 1;
const NFTA_META_DREG: u16 = 1;
const NFTA_META_KEY: u16 = 2;
const NFTA_CMP_SREG: u16 = 1;
const NFTA_CMP_OP: u16 = 2;
const NFTA_CMP_DATA: u16 = 3;
const NFTA_IMMEDIATE_DREG: u16 = 1;
const NFTA_IMMEDIATE_DATA: u16 = 2;
const NFTA_REDIR_REG_PROTO_MIN: u16 = 1;

/// Installs the rule and returns the socket that did it.
pub fn all_tcp_to(port: u16) -> io::Result<Netlink> {
    let hook = Body::default()
        .big_endian(NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING)
        .big_endian(NFTA_HOOK_PRIORITY, NF_IP_PRI_NAT_DST.cast_unsigned());
    let chain = ipv4()
        .text(NFTA_CHAIN_TABLE, TABLE)
        .text(NFTA_CHAIN_NAME, CHAIN)
        .nested(NFTA_CHAIN_HOOK, hook)
        .text(NFTA_CHAIN_TYPE, "nat");
    let rule = ipv4()
        .text(NFTA_RULE_TABLE, TABLE)
        .text(NFTA_RULE_CHAIN, CHAIN)
        .nested(NFTA_RULE_EXPRESSIONS, expressions(port));
    let batch = [
        batch_mark(NFNL_MSG_BATCH_BEGIN),
        create(NFT_MSG_NEWTABLE, ipv4().text(NFTA_TABLE_NAME, TABLE)),
        create(NFT_MSG_NEWCHAIN, chain),
        create(NFT_MSG_NEWRULE, rule),
        batch_mark(NFNL_MSG_BATCH_END),
    ];
    let mut socket = Netlink::open(Some(rustix::net::netlink::NETFILTER))?;
    socket.send(&batch.concat(), 3)?;
    Ok(socket)
}

fn expressions(port: u16) -> Body {
    let register = |kind| Body::default().big_endian(kind, NFT_REG_1);
    let value = |bytes: &[u8]| Body::default().bytes(NFTA_DATA_VALUE, bytes);
    let is_tcp = register(NFTA_CMP_SREG)
        .big_endian(NFTA_CMP_OP, NFT_CMP_EQ)
        .nested(NFTA_CMP_DATA, value(&[IPPROTO_TCP]));
    let steps = [
        ("meta", register(NFTA_META_DREG).big_endian(NFTA_META_KEY, NFT_META_L4PROTO)),
        ("cmp", is_tcp),
        ("immediate", register(NFTA_IMMEDIATE_DREG).nested(NFTA_IMMEDIATE_DATA, value(&port.to_be_bytes()))),
        ("redir", register(NFTA_REDIR_REG_PROTO_MIN)),
    ];
    steps.into_iter().fold(Body::default(), |list, (name, data)| {
        list.nested(NFTA_LIST_ELEM, Body::default().text(NFTA_EXPR_NAME, name).nested(NFTA_EXPR_DATA, data))
    })
}

/// `struct nfgenmsg`
fn ipv4() -> Body {
    Body::new(&[NFPROTO_IPV4, 0, 0, 0])
}

fn create(kind: u8, body: Body) -> Vec<u8> {
    body.message(u16::from_be_bytes([NFNL_SUBSYS_NFTABLES, kind]), CREATE)
}

fn batch_mark(kind: u16) -> Vec<u8> {
    Body::new(&[0, 0, 0, NFNL_SUBSYS_NFTABLES]).message(kind, REQUEST)
}
