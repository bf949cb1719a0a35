//! One request and its reply.

use std::cell::Cell;
use std::error::Error;
use std::io;
use std::rc::Rc;

use http_body_util::{Either, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::{Request, StatusCode, Version};
use lbox_audit::Event;
use lbox_base::text;
use tokio::task::spawn_local;

use super::body::MaskedBody;
use super::mask::Mask;
use super::session::Upstream;
use super::site::Site;
use super::{reply, request, websocket};
use crate::gateway::Gateway;

type Response = hyper::Response<Either<MaskedBody, Full<Bytes>>>;
type Failure = Box<dyn Error + Send + Sync>;

pub struct Exchange {
    pub gateway: Rc<Gateway>,
    pub site: Site,
    pub upstream: io::Result<Upstream>,
    pub was_reset: Rc<Cell<bool>>,
    /// While a WebSocket is being opened, the end of HTTP is not the end of the connection.
    pub is_switching: Cell<bool>,
}

impl Exchange {
    /// An error breaks the client's connection or stream off, as the server did.
    pub async fn respond(self: Rc<Self>, mut request: Request<Incoming>) -> Result<Response, Failure> {
        let (site, version) = (&self.site, request.version());
        let refuse = |status, why: String| Ok(self.refusal(version, status, &why));
        let upstream = match &self.upstream {
            Ok(upstream) => upstream,
            Err(error) => return refuse(StatusCode::BAD_GATEWAY, unverified(site, error)),
        };
        if !request::is_for(&request, site) {
            let why = format!("a request on a connection to {site} must name that host, and no other");
            return refuse(StatusCode::MISDIRECTED_REQUEST, why);
        }
        let mask = match self.add_secrets(&mut request) {
            Ok(mask) => Rc::new(mask),
            Err(why) => return refuse(StatusCode::BAD_GATEWAY, why),
        };
        request::ask_for_plain_reply(request.headers_mut());
        let client = request::names_websocket(request.headers()).then(|| hyper::upgrade::on(&mut request));

        self.is_switching.set(client.is_some());
        let mut response = upstream.send(request).await.map_err(failure)?;
        let unmaskable = |what| {
            let why = format!("{site} sent {what}, in which a secret could not be masked");
            refuse(StatusCode::BAD_GATEWAY, why)
        };
        let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        self.is_switching.set(switches);
        let server = switches.then(|| hyper::upgrade::on(&mut response));
        let (mut head, body) = response.into_parts();
        let framing = match reply::prepare(&mut head, !body.is_end_stream(), &mask) {
            Ok(framing) => framing,
            Err(what) => return unmaskable(what),
        };
        if let Some(server) = server {
            let Some(client) = client.filter(|_| request::names_websocket(&head.headers)) else {
                return unmaskable("another protocol than HTTP or WebSocket");
            };
            spawn_local(websocket::carry(client, server, mask.clone()));
        }
        let body = MaskedBody::new(body, framing, mask, self.was_reset.clone());
        Ok(Response::from_parts(head, Either::Left(body)))
    }

    /// Looks the secrets up anew, so that a removed one stops working on open connections too.
    fn add_secrets(&self, request: &mut Request<Incoming>) -> Result<Mask, String> {
        let keeper = self.gateway.secrets.borrow();
        let secrets: Vec<_> = keeper.iter().flat_map(|keeper| keeper.secrets_for(&self.site)).collect();
        let used = request::swap(request.headers_mut(), &secrets).map_err(|name| {
            format!("the secret {name} has a character that no header can hold; add it again on the host")
        })?;
        for name in used {
            let (host, port) = (self.site.host.to_string(), self.site.port);
            self.gateway.record(Event::SecretUsed { name: name.into(), host, port });
        }
        Ok(Mask::new(secrets.iter().map(|secret| secret.value.as_str())))
    }

    fn refusal(&self, version: Version, status: StatusCode, why: &str) -> Response {
        self.gateway.log.note(why);
        let mut response = Response::new(Either::Right(format!("lbox: {}\n", text::one_line(why)).into()));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        if version < Version::HTTP_2 {
            headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

/// An HTTP/2 client tries again by itself if it is told that a departing server never took its request.
fn failure(error: hyper::Error) -> Failure {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>());
    let has_left =
        cause.is_some_and(|cause| cause.is_go_away() && cause.reason() == Some(h2::Reason::NO_ERROR));
    if has_left || error.is_canceled() {
        h2::Error::from(h2::Reason::REFUSED_STREAM).into()
    } else {
        error.into()
    }
}

fn unverified(site: &Site, error: &io::Error) -> String {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(why)) => format!(
            "the certificate of {site} is not trusted ({why}), so the request was not sent; if its CA is a \
             private one, add it to the host's store or name it in SSL_CERT_FILE there, and restart the box"
        ),
        _ => format!("TLS with {site} failed ({error}), so the request was not sent"),
    }
}
