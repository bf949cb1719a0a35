//! Servers for the tests, in the namespace of the thread that starts them.

use std::net::TcpListener;

use hickory_resolver::proto::op::ResponseCode;
use hickory_resolver::proto::rr::rdata::TXT;
use hickory_resolver::proto::rr::{RData, Record};

use super::*;

pub type Seen = Arc<Mutex<Vec<String>>>;

pub fn tcp(address: &str, serve: impl Fn(TcpStream) + Clone + Send + 'static) {
    let listener = TcpListener::bind(address.parse::<SocketAddr>().unwrap()).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
}

/// Answers a request with the address at which it arrived.
pub fn web(address: &str) {
    tcp(address, |mut stream| {
        head(&mut stream);
        let _ = write!(stream, "served at {}", stream.local_addr().unwrap());
    });
}

pub fn echo(address: &str) {
    tcp(address, |stream| drop(io::copy(&mut &stream, &mut &stream)));
}

/// Serves records that are an address or a text, and notes the names that it is asked for.
pub fn dns(address: &str, zone: &'static [(&str, &str)]) -> Seen {
    let socket = UdpSocket::bind((address.parse::<Ipv4Addr>().unwrap(), 53)).unwrap();
    let seen = Seen::default();
    let asked = seen.clone();
    thread::spawn(move || {
        let mut bytes = [0; 1500];
        while let Ok((length, client)) = socket.recv_from(&mut bytes) {
            let mut message = Message::from_vec(&bytes[..length]).unwrap().into_response();
            let query = message.queries[0].clone();
            let name = query.name.to_ascii().trim_end_matches('.').to_owned();
            let known: Vec<_> =
                zone.iter().filter(|(own, _)| *own == name).map(|(_, value)| data(value)).collect();
            if known.is_empty() {
                message.metadata.response_code = ResponseCode::NXDomain;
            }
            let wanted = known.into_iter().filter(|data| data.record_type() == query.query_type);
            message.answers.extend(wanted.map(|data| Record::from_rdata(query.name.clone(), 60, data)));
            asked.lock().unwrap().push(name);
            socket.send_to(&message.to_vec().unwrap(), client).unwrap();
        }
    });
    seen
}

fn data(value: &str) -> RData {
    value
        .parse::<std::net::IpAddr>()
        .map_or_else(|_| RData::TXT(TXT::try_from(value.to_owned()).unwrap()), RData::from)
}
