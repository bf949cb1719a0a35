//! Small TCP servers that record what reaches them.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// Dropping it closes the port. Each world has its own network, so any port is free.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    connections: Arc<AtomicUsize>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Calls `serve` on a thread for each connection. The address is numeric, as in `("127.0.0.1", 80)`.
    pub fn tcp(
        (ip, port): (&str, u16),
        serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(SocketAddr::new(ip.parse().unwrap(), port)).unwrap();
        let connections = Arc::<AtomicUsize>::default();
        let (incoming, count, serve) = (listener.try_clone().unwrap(), connections.clone(), Arc::new(serve));
        std::thread::spawn(move || {
            while let Ok((stream, _)) = incoming.accept() {
                count.fetch_add(1, Ordering::SeqCst);
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        Self { listener, connections, requests: Arc::default() }
    }

    pub fn echo(address: (&str, u16)) -> Self {
        Self::tcp(address, |stream| io::copy(&mut &stream, &mut &stream).map(drop))
    }

    /// Accepts, and never answers.
    pub fn silent(address: (&str, u16)) -> Self {
        Self::tcp(address, |mut stream| io::copy(&mut stream, &mut io::sink()).map(drop))
    }

    /// Answers every request with 200 and `body`.
    pub fn http(address: (&str, u16), body: &str) -> Self {
        let answer =
            format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        Self::requests_to(address, move |_, mut stream| stream.write_all(answer.as_bytes()))
    }

    /// An HTTP proxy that takes every `CONNECT` and every plain request to `target`, whatever they name.
    pub fn proxy(address: (&str, u16), target: SocketAddr) -> Self {
        Self::requests_to(address, move |head, mut client| {
            let mut upstream = TcpStream::connect(target)?;
            if head.starts_with("CONNECT ") {
                client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
            } else {
                upstream.write_all(head.as_bytes())?;
            }
            let relay = |mut from: &TcpStream, mut to: &TcpStream| {
                let _ = io::copy(&mut from, &mut to);
                to.shutdown(Shutdown::Write)
            };
            std::thread::scope(|scope| {
                scope.spawn(|| relay(&client, &upstream));
                relay(&upstream, &client)
            })
        })
    }

    /// Reads and records an HTTP request's line and headers, and leaves the rest to `serve`.
    pub fn requests_to(
        address: (&str, u16),
        serve: impl Fn(&str, TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let record = requests.clone();
        let mut server = Self::tcp(address, move |mut stream| {
            let (mut head, mut byte) = (String::new(), [0]);
            while !head.ends_with("\r\n\r\n") {
                stream.read_exact(&mut byte)?;
                head.push(byte[0].into());
            }
            record.lock().unwrap().push(head.clone());
            serve(&head, stream)
        });
        server.requests = requests;
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().unwrap()
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    /// The line and headers of each HTTP request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Wakes the thread that is blocked in `accept`.
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}
