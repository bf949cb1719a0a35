//! The gateway's nftables rules, in the numbers of `linux/netfilter/nf_tables.h`:
//!
//! ```text
//! table ip lbox {
//!     chain catch {
//!         type nat hook prerouting priority dstnat
//!         meta l4proto tcp redirect to :PORT
//!     }
//!     chain hush {
//!         type filter hook output priority filter
//!         icmp type destination-unreachable icmp code port-unreachable meta mark != MARK drop
//!     }
//! }
//! ```

use std::io;

use super::datagrams::MARK;
use super::netlink::{Body, CREATE, Netlink, REQUEST};
use super::packet::{IPPROTO_ICMP, PORT_UNREACHABLE};

const TABLE: &str = "lbox";

const NFNL_SUBSYS_NFTABLES: u8 = 10;
const NFNL_MSG_BATCH_BEGIN: u16 = 16;
const NFNL_MSG_BATCH_END: u16 = 17;
const NFT_MSG_NEWTABLE: u8 = 0;
const NFT_MSG_NEWCHAIN: u8 = 3;
const NFT_MSG_NEWRULE: u8 = 6;
const NFPROTO_IPV4: u8 = 2;
const IPPROTO_TCP: u8 = 6;
const NF_INET_PRE_ROUTING: u32 = 0;
const NF_INET_LOCAL_OUT: u32 = 3;
const NF_IP_PRI_NAT_DST: i32 = -100;
const NF_IP_PRI_FILTER: i32 = 0;
const NF_DROP: u32 = 0;
const NFT_REG_VERDICT: u32 = 0;
const NFT_REG_1: u32 = 1;
const NFT_META_MARK: u32 = 3;
const NFT_META_L4PROTO: u32 = 16;
const NFT_CMP_EQ: u32 = 0;
const NFT_CMP_NEQ: u32 = 1;
const NFT_PAYLOAD_TRANSPORT_HEADER: u32 = 2;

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
const NFTA_DATA_VERDICT: u16 = 2;
const NFTA_VERDICT_CODE: u16 = 1;
const NFTA_PAYLOAD_DREG: u16 = 1;
const NFTA_PAYLOAD_BASE: u16 = 2;
const NFTA_PAYLOAD_OFFSET: u16 = 3;
const NFTA_PAYLOAD_LEN: u16 = 4;
const NFTA_META_DREG: u16 = 1;
const NFTA_META_KEY: u16 = 2;
const NFTA_CMP_SREG: u16 = 1;
const NFTA_CMP_OP: u16 = 2;
const NFTA_CMP_DATA: u16 = 3;
const NFTA_IMMEDIATE_DREG: u16 = 1;
const NFTA_IMMEDIATE_DATA: u16 = 2;
const NFTA_REDIR_REG_PROTO_MIN: u16 = 1;

/// One expression of a rule: its name and its attributes.
type Step = (&'static str, Body);

/// Installs the rules and returns the socket that did it.
pub fn install(tcp_port: u16) -> io::Result<Netlink> {
    let batch = [
        batch_mark(NFNL_MSG_BATCH_BEGIN),
        create(NFT_MSG_NEWTABLE, ipv4().text(NFTA_TABLE_NAME, TABLE)),
        chain("catch", "nat", NF_INET_PRE_ROUTING, NF_IP_PRI_NAT_DST),
        rule("catch", redirect_tcp(tcp_port)),
        chain("hush", "filter", NF_INET_LOCAL_OUT, NF_IP_PRI_FILTER),
        rule("hush", drop_kernel_refusals()),
        batch_mark(NFNL_MSG_BATCH_END),
    ];
    let mut socket = Netlink::open(Some(rustix::net::netlink::NETFILTER))?;
    socket.send(&batch.concat(), batch.len() - 2)?;
    Ok(socket)
}

fn redirect_tcp(port: u16) -> Vec<Step> {
    vec![
        meta(NFT_META_L4PROTO),
        compare(NFT_CMP_EQ, &[IPPROTO_TCP]),
        ("immediate", register(NFTA_IMMEDIATE_DREG).nested(NFTA_IMMEDIATE_DATA, value(&port.to_be_bytes()))),
        ("redir", register(NFTA_REDIR_REG_PROTO_MIN)),
    ]
}

/// A raw socket does not count as a listener, so the kernel would refuse granted datagrams too.
fn drop_kernel_refusals() -> Vec<Step> {
    let type_and_code = register(NFTA_PAYLOAD_DREG)
        .big_endian(NFTA_PAYLOAD_BASE, NFT_PAYLOAD_TRANSPORT_HEADER)
        .big_endian(NFTA_PAYLOAD_OFFSET, 0)
        .big_endian(NFTA_PAYLOAD_LEN, 2);
    let verdict = Body::default().big_endian(NFTA_VERDICT_CODE, NF_DROP);
    let drop = Body::default()
        .big_endian(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT)
        .nested(NFTA_IMMEDIATE_DATA, Body::default().nested(NFTA_DATA_VERDICT, verdict));
    vec![
        meta(NFT_META_L4PROTO),
        compare(NFT_CMP_EQ, &[IPPROTO_ICMP]),
        ("payload", type_and_code),
        compare(NFT_CMP_EQ, &PORT_UNREACHABLE),
        meta(NFT_META_MARK),
        compare(NFT_CMP_NEQ, &MARK.to_ne_bytes()),
        ("immediate", drop),
    ]
}

fn meta(key: u32) -> Step {
    ("meta", register(NFTA_META_DREG).big_endian(NFTA_META_KEY, key))
}

fn compare(operator: u32, with: &[u8]) -> Step {
    ("cmp", register(NFTA_CMP_SREG).big_endian(NFTA_CMP_OP, operator).nested(NFTA_CMP_DATA, value(with)))
}

fn register(kind: u16) -> Body {
    Body::default().big_endian(kind, NFT_REG_1)
}

fn value(bytes: &[u8]) -> Body {
    Body::default().bytes(NFTA_DATA_VALUE, bytes)
}

fn chain(name: &str, kind: &str, hook: u32, priority: i32) -> Vec<u8> {
    let hook = Body::default()
        .big_endian(NFTA_HOOK_HOOKNUM, hook)
        .big_endian(NFTA_HOOK_PRIORITY, priority.cast_unsigned());
    let chain = ipv4().text(NFTA_CHAIN_TABLE, TABLE).text(NFTA_CHAIN_NAME, name);
    create(NFT_MSG_NEWCHAIN, chain.nested(NFTA_CHAIN_HOOK, hook).text(NFTA_CHAIN_TYPE, kind))
}

fn rule(chain: &str, steps: Vec<Step>) -> Vec<u8> {
    let list = steps.into_iter().fold(Body::default(), |list, (name, data)| {
        list.nested(NFTA_LIST_ELEM, Body::default().text(NFTA_EXPR_NAME, name).nested(NFTA_EXPR_DATA, data))
    });
    let rule = ipv4().text(NFTA_RULE_TABLE, TABLE).text(NFTA_RULE_CHAIN, chain);
    create(NFT_MSG_NEWRULE, rule.nested(NFTA_RULE_EXPRESSIONS, list))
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
