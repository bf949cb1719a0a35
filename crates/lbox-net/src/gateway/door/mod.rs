//! The editor's front door: the only way from the host to an editor that checks nobody itself.

mod address;
mod check;
mod tickets;

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Instant;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use lbox_base::{Context, Report, Result};
use tokio::net::TcpStream;
use tokio::task::spawn_local;

pub use self::address::is_editor_host;
use self::check::Verdict;
use self::tickets::Tickets;
use super::stream::Stream;
use super::{BoxAddress, BoxDialer, Gateway};
use crate::EditorAddress;

const MAX_WEBSOCKETS: usize = 256;

type Response = hyper::Response<Either<Incoming, Full<Bytes>>>;

pub struct Door {
    pub address: EditorAddress,
    socket: RefCell<String>,
    tickets: RefCell<Tickets>,
    dial: BoxDialer,
    websockets: Cell<usize>,
    last_closed: Cell<Option<Instant>>,
}

pub fn publish(gateway: &Gateway, socket: String, preferred: Option<EditorAddress>) -> Result<EditorAddress> {
    let mut published = gateway.door.borrow_mut();
    if let Some(door) = &*published {
        door.socket.replace(socket);
        return Ok(door.address.clone());
    }
    let (port, address) = address::bind(preferred).context("cannot publish the editor on loopback")?;
    let door = Rc::new(Door {
        address: address.clone(),
        socket: socket.into(),
        tickets: RefCell::default(),
        dial: gateway.dial.clone(),
        websockets: Cell::new(0),
        last_closed: Cell::new(None),
    });
    *published = Some(door.clone());
    // The door stays for as long as the gateway runs.
    std::mem::forget(port.serve(move |client| door.clone().serve(client)));
    Ok(address)
}

/// A URL that opens the door once.
pub fn ticket_url(gateway: &Gateway) -> Result<String> {
    let door = gateway.door.borrow().clone().ok_or_else(|| Report::new("the box has no editor"))?;
    let ticket = door.tickets.borrow_mut().issue(Instant::now()).context("cannot make a ticket")?;
    Ok(format!("{}/?ticket={ticket}", door.address.origin()))
}

impl Door {
    pub fn open_websockets(&self) -> usize {
        self.websockets.get()
    }

    pub fn idle_seconds(&self) -> Option<u64> {
        self.last_closed.get().filter(|_| self.websockets.get() == 0).map(|at| at.elapsed().as_secs())
    }

    async fn serve(self: Rc<Self>, client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let service = hyper::service::service_fn(|request| self.clone().respond(request));
        hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .serve_connection(TokioIo::new(client), service)
            .with_upgrades()
            .await
            .map_err(io::Error::other)
    }

    async fn respond(self: Rc<Self>, request: Request<Incoming>) -> hyper::http::Result<Response> {
        let own =
            |status| hyper::Response::builder().status(status).header(header::CACHE_CONTROL, "no-store");
        let say = |status, words: &str| {
            let body = Either::Right(format!("lbox: {words}\n").into());
            own(status).header(header::CONTENT_TYPE, "text/plain; charset=utf-8").body(body)
        };
        let redeem = |ticket: &str| self.tickets.borrow_mut().redeem(ticket, Instant::now());
        let mut response = match check::judge(&self.address, &request, redeem) {
            Verdict::Refuse(why) => say(StatusCode::FORBIDDEN, why)?,
            Verdict::Welcome(location) => own(StatusCode::FOUND)
                .header(header::LOCATION, location)
                .header(header::SET_COOKIE, check::cookie(&self.address))
                .body(Either::Right(Full::default()))?,
            Verdict::Pass => self.pass(request).await.or_else(|error| {
                let words = format!("the editor does not answer ({error}); run `lbox open` again");
                say(StatusCode::BAD_GATEWAY, &words)
            })?,
        };
        check::guard_page(response.headers_mut());
        Ok(response)
    }

    /// Each request gets a connection of its own, so that the box cannot mix up two answers.
    async fn pass(self: Rc<Self>, mut request: Request<Incoming>) -> io::Result<Response> {
        let upgrade = request.headers().get(header::UPGRADE);
        let wants_websocket =
            upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"));
        let browser = wants_websocket.then(|| hyper::upgrade::on(&mut request));
        check::clean_request(&self.address, request.headers_mut());

        let socket = BoxAddress::Socket(self.socket.borrow().clone());
        let editor = TokioIo::new(Stream::into_box(&self.dial, socket).await?);
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(editor).await.map_err(io::Error::other)?;
        spawn_local(connection.with_upgrades());
        let mut response = sender.send_request(request).await.map_err(io::Error::other)?;

        check::clean_response(response.headers_mut());
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let browser = browser.filter(|_| self.websockets.get() < MAX_WEBSOCKETS);
            let browser = browser.ok_or_else(|| io::Error::other("it opened one WebSocket too many"))?;
            self.websockets.update(|open| open + 1);
            spawn_local(self.carry_websocket(browser, hyper::upgrade::on(&mut response)));
        } else {
            response.headers_mut().remove(header::CONNECTION);
            response.headers_mut().remove("keep-alive");
        }
        Ok(response.map(Either::Left))
    }

    /// A WebSocket has no half-close, so it is over when either side ends.
    async fn carry_websocket(self: Rc<Self>, browser: OnUpgrade, editor: OnUpgrade) {
        if let Ok((browser, editor)) = tokio::try_join!(browser, editor) {
            let (mut from_browser, mut to_browser) = tokio::io::split(TokioIo::new(browser));
            let (mut from_editor, mut to_editor) = tokio::io::split(TokioIo::new(editor));
            tokio::select! {
                _ = tokio::io::copy(&mut from_browser, &mut to_editor) => {}
                _ = tokio::io::copy(&mut from_editor, &mut to_browser) => {}
            }
        }
        self.websockets.update(|open| open - 1);
        self.last_closed.set(Some(Instant::now()));
    }
}
