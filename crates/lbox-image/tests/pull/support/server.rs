//! An HTTP server on loopback that can misbehave.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::Content;

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub body: String,
    headers: BTreeMap<String, String>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The tag or digest asked for.
    pub fn name(&self) -> &str {
        self.target.rsplit('/').next().unwrap()
    }

    fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        if !stream.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase) {
            return Err(io::Error::other("not HTTP"));
        }
        let lines: Vec<_> =
            stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let words: Vec<_> = lines[0].split(' ').collect();
        let headers = lines.iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut request =
            Self { method: words[0].into(), target: words[1].into(), headers, body: String::new() };
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        stream.take(length).read_to_string(&mut request.body)?;
        Ok(request)
    }
}

pub struct Reply {
    head: String,
    body: Vec<u8>,
    sent: usize,
    stall: bool,
    tunnel: Option<u16>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n", body.len());
        Self { head, sent: body.len(), body, stall: false, tunnel: None }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, body)
    }

    pub fn status(status: u16) -> Self {
        Self::new(status, "")
    }

    /// Accepts a CONNECT, and joins it to this port on loopback.
    pub fn tunnel(port: u16) -> Self {
        Self { head: "HTTP/1.1 200 OK\r\n".into(), tunnel: Some(port), ..Self::ok("") }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { head: format!("{}{name}: {value}\r\n", self.head), ..self }
    }

    pub fn cut_at(self, sent: usize) -> Self {
        Self { sent, ..self }
    }

    pub fn stall_at(self, sent: usize) -> Self {
        Self { sent, stall: true, ..self }
    }
}

pub struct Server {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn of(content: Content) -> Self {
        Self::new(move |request| content.serve(request))
    }

    pub fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(None, handler)
    }

    /// Serves TLS as `localhost` and `registry.test`. Also gives the certificate to trust, as PEM.
    pub fn tls(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> (Self, String) {
        let made = rcgen::generate_simple_self_signed(["localhost".into(), "registry.test".into()]).unwrap();
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        #[allow(deprecated, reason = "the provider that the client uses")]
        let builder =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = builder.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap();
        (Self::start(Some(Arc::new(config)), handler), made.cert.pem())
    }

    fn start(
        tls: Option<Arc<rustls::ServerConfig>>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let log = Arc::clone(&server.requests);
        let handler = Arc::new(move |request: &Request| {
            log.lock().unwrap().push(request.clone());
            handler(request)
        });
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, handler) = (tls.clone(), Arc::clone(&handler));
                thread::spawn(move || {
                    match tls.map(|config| rustls::ServerConnection::new(config).unwrap()) {
                        Some(tls) => converse(rustls::StreamOwned::new(tls, &socket), &socket, &*handler),
                        None => converse(&socket, &socket, &*handler),
                    }
                });
            }
        });
        server
    }

    pub fn host(&self) -> String {
        format!("localhost:{}", self.port)
    }

    pub fn image(&self) -> String {
        format!("{}/base", self.host())
    }

    pub fn count(&self, matching: impl Fn(&Request) -> bool) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| matching(request)).count()
    }
}

fn converse(
    mut stream: impl Read + Write,
    socket: &TcpStream,
    handler: &dyn Fn(&Request) -> Reply,
) -> io::Result<()> {
    let reply = handler(&Request::read(&mut BufReader::new(&mut stream))?);
    stream.write_all(&[reply.head.as_bytes(), b"\r\n", &reply.body[..reply.sent]].concat())?;
    stream.flush()?;
    if reply.stall {
        io::copy(&mut stream, &mut io::sink())?;
    }
    if let Some(port) = reply.tunnel {
        let far = TcpStream::connect(("127.0.0.1", port))?;
        let (mut from, mut to) = (socket.try_clone()?, far.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut &far, &mut stream)?;
    }
    Ok(())
}
