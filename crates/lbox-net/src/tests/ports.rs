use std::net::{Ipv6Addr, TcpListener};

use super::*;
use crate::Forward;

fn same_port(port: u16) -> Forward {
    let host_address = Ipv4Addr::LOCALHOST.into();
    Forward { service: None, box_port: port, host_address, host_port: port, required: false, label: None }
}

fn serving(port: u16) -> TestBox {
    let lbox = TestBox::new();
    lbox.inside(|| {
        servers::web(&format!("127.0.0.1:{port}"));
        Ok(())
    });
    lbox
}

#[test]
fn a_port_is_served_on_loopback_alone() {
    let lbox = serving(3000);
    let forwarded = lbox.control.forward(same_port(3000)).unwrap();
    assert_eq!((forwarded.address.to_string().as_str(), &forwarded.moved), ("127.0.0.1:3000", &None));
    assert_eq!(get(forwarded.address, "localhost"), "served at 127.0.0.1:3000");
    assert_eq!(get((Ipv6Addr::LOCALHOST, 3000), "localhost"), "served at 127.0.0.1:3000");
    assert_eq!(get(([203, 0, 113, 5], 3000), "localhost"), "ConnectionRefused");
    assert_eq!(lbox.control.forward(same_port(3000)).unwrap(), forwarded);
    assert_eq!(lbox.control.status().unwrap().forwards, [forwarded]);
}

#[test]
fn a_taken_port_moves_unless_it_is_required() {
    for taken in ["127.0.0.1:3000", "[::1]:3000"] {
        let lbox = serving(3000);
        let _taken = TcpListener::bind(taken).unwrap();
        let forwarded = lbox.control.forward(same_port(3000)).unwrap();
        assert_eq!(forwarded.address.port(), 3001);
        assert_eq!(forwarded.moved.unwrap(), "port 3000 is in use on the host");
        assert_eq!(get(forwarded.address, "localhost"), "served at 127.0.0.1:3000");
        let report = lbox.control.forward(Forward { required: true, ..same_port(3000) }).unwrap_err();
        assert_has(&report.message, "in use");
        assert_has(&report.hint.unwrap(), "choose another port");
    }
}

#[test]
fn a_low_port_moves_for_an_ordinary_user() {
    use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
    become_a_host();
    let mut sets = capabilities(None).unwrap();
    sets.effective.remove(CapabilitySet::NET_BIND_SERVICE);
    let lbox = TestBox::confined(&[], move || set_capabilities(None, sets).unwrap());
    let forwarded = lbox.control.forward(same_port(80)).unwrap();
    assert_eq!(forwarded.address.port(), 8080);
    assert_eq!(forwarded.moved.unwrap(), "port 80 needs root on the host");
}

#[test]
fn a_declared_port_follows_its_server_from_one_address_to_another() {
    let lbox = TestBox::new();
    let address = lbox.control.forward(same_port(3000)).unwrap().address;
    for place in ["127.0.0.2:3000", "127.0.0.1:3000"] {
        lbox.inside(|| {
            servers::web(place);
            Ok(())
        });
        assert_eq!(get(address, "localhost"), format!("served at {place}"));
    }
}

#[test]
fn the_server_may_speak_first() {
    let lbox = TestBox::new();
    lbox.inside(|| {
        servers::tcp("127.0.0.1:2222", |mut stream| stream.write_all(b"hello").unwrap());
        Ok(())
    });
    let address = lbox.control.forward(same_port(2222)).unwrap().address;
    assert_eq!(io::read_to_string(connect(address).unwrap()).unwrap(), "hello");
}

#[test]
fn a_box_that_gives_no_connection_causes_a_reset() {
    let lbox = TestBox::new();
    for (port, why) in [(3000, "refused"), (NOT_A_SOCKET, "something other than a connection")] {
        let address = lbox.control.forward(same_port(port)).unwrap().address;
        let error = connect(address).and_then(io::read_to_string).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
        assert_has(&lbox.log.lock().unwrap(), why);
    }
}

#[test]
fn a_forwarded_port_never_hears_a_request_under_an_editors_name() {
    let lbox = serving(3000);
    let editor = TestBox::on_this_host(&[]).control.publish_editor("x".into(), None).unwrap();
    let address = lbox.control.forward(same_port(3000)).unwrap().address;
    assert_has(&get(address, "app.localhost:3000"), "served");
    assert_has(&get(address, &format!("{}:3000", editor.name)), "403 Forbidden");
}

#[test]
fn the_hosts_loopback_does_not_include_other_boxes() {
    let victim = serving(3000);
    victim.control.forward(same_port(3000)).unwrap();
    let editor = victim.control.publish_editor("x".into(), None).unwrap();
    let other = TestBox::on_this_host(&[]);
    other.control.set_policy(Policy { host_loopback: true, ..Policy::default() }).unwrap();
    assert_has(&other.get("host.lbox.internal", 3000), "forwarded from a box");

    other.allow(&["host:3000", &format!("host:{}", editor.port)]);
    assert_has(&other.get("host.lbox.internal", 3000), "served");
    assert_has(&other.get("host.lbox.internal", editor.port), "it is the editor of a box");
}

#[test]
fn a_connection_outlasts_its_listener_and_the_hosts_port_does_not() {
    let lbox = TestBox::new();
    lbox.control.set_policy(Policy { ports: Some(Default::default()), ..Policy::default() }).unwrap();
    let listener = lbox.inside(|| TcpListener::bind("127.0.0.2:3000"));
    let address = lbox.control.ports().unwrap().forwards[0].address;
    let client = connect(address).unwrap();
    let (mut server, _) = listener.accept().unwrap();

    drop(listener);
    assert_eq!(lbox.control.ports().unwrap().forwards, []);
    TcpListener::bind(address).unwrap();
    server.write_all(b"last words").unwrap();
    drop(server);
    assert_eq!(io::read_to_string(client).unwrap(), "last words");
}
