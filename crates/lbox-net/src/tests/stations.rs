use std::collections::BTreeMap;
use std::net::TcpListener;

use super::*;
use crate::link::{Switch, Wish, lay_out};

/// `br_netfilter` shows bridged frames to the firewall only where its switch is on.
#[test]
fn datagrams_and_connections_cross_a_network_with_or_without_bridge_netfilter() {
    for is_filtered in ["0", "1"] {
        let namespaces = [new_namespace(), new_namespace()];
        new_namespace();
        let networks = BTreeMap::from([("back".to_string(), Vec::new())]);
        let wish = |is_closed| Wish { services: Vec::new(), networks: &networks, is_closed };
        let stations = lay_out(&[wish(false), wish(true)]).unwrap();
        let mut switch = Switch::new().unwrap();
        let _links = [0, 1].map(|at| switch.connect(&stations[at], namespaces[at].as_fd()).unwrap());
        let filter = || fs::write("/proc/sys/net/bridge/bridge-nf-call-iptables", is_filtered);
        if let Err(error) = link::inside(switch.as_fd(), filter) {
            assert_eq!(error.kind(), io::ErrorKind::NotFound, "only a kernel without the module may refuse");
        }

        let server = (stations[1].own_address(), 53);
        let listen = || Ok((TcpListener::bind(server)?, UdpSocket::bind(server)?));
        let (tcp, udp) = link::inside(namespaces[1].as_fd(), listen).unwrap();
        let call = || UdpSocket::bind("0.0.0.0:0")?.send_to(&[7; 4000], server).and_then(|_| connect(server));
        let _client = link::inside(namespaces[0].as_fd(), call).unwrap();

        udp.set_read_timeout(PATIENCE).unwrap();
        assert_eq!(udp.recv(&mut [0; 5000]).unwrap(), 4000);
        assert_eq!(tcp.accept().unwrap().1.ip(), stations[0].own_address());
    }
}
