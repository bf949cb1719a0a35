//! Opens the TLS of connections to a secret's hosts, so that the box never holds the secret.
//!
//! ```text
//! client --TLS, the box's CA--> request: placeholder to value --TLS, verified--> server
//!        <--------------------- reply, body, websocket: mask  <-----------------
//! ```

mod authority;
mod body;
mod exchange;
mod mask;
mod pipe;
mod reply;
mod request;
mod secrets;
mod session;
mod site;
#[cfg(test)]
mod tests;
mod tls;
mod websocket;

use std::future::pending;
use std::io;
use std::net::SocketAddrV4;
use std::rc::Rc;

use lbox_base::Result;
use tokio::task::spawn_local;

pub use self::authority::Authority;
use self::pipe::pipe;
pub use self::secrets::{Secret, Secrets};
use self::session::Session;
use self::site::Site;
use self::tls::{Hello, HelloReader, Tls};
use super::Gateway;
use super::guard::{Guard, Stopped};
use super::stream::Stream;
use crate::policy::{Claim, Host};

/// The secrets of a running gateway.
pub(super) struct Keeper {
    secrets: Vec<Secret>,
    tls: Tls,
}

impl Keeper {
    fn watches(&self, port: u16) -> bool {
        self.secrets.iter().flat_map(|secret| &secret.hosts).any(|rule| site::port_of(rule) == port)
    }

    fn secrets_for(&self, site: &Site) -> impl Iterator<Item = &Secret> {
        self.secrets.iter().filter(|secret| site.may_have(secret))
    }
}

pub(super) fn set_secrets(
    gateway: &Gateway,
    Secrets { authority, secrets, host_cas }: Secrets,
) -> Result<()> {
    let tls = Tls::new(authority, &host_cas)?;
    gateway.secrets.replace(Some(Rc::new(Keeper { secrets, tls })));
    Ok(())
}

/// Carries a connection that the policy allows: opened if it is to a secret's host, or else untouched.
pub(super) async fn carry(
    gateway: &Rc<Gateway>,
    guard: &Guard<'_>,
    dialled: SocketAddrV4,
    client: &Stream,
    server: &Stream,
) -> Result<(), Stopped> {
    let keeper = gateway.secrets.borrow().clone().filter(|keeper| keeper.watches(dialled.port()));
    let Some(keeper) = keeper else { return guard.relay(client, server, Vec::new()).await };
    // Boxed, so that other connections do not pay for the memory.
    let Ok((first, hello)) = Box::pin(opening(client, server)).await else { return Ok(()) };
    let wanted = hello.and_then(|hello| Some((site(&hello, dialled)?, hello.protocols)));
    match wanted.filter(|(site, _)| keeper.secrets_for(site).next().is_some()) {
        Some((site, protocols)) => {
            if let Err(refusal) = Box::pin(guard.admit(Claim::Site(site.host.clone()))).await {
                return Err(Box::new((refusal, first)));
            }
            let session =
                Session { gateway: gateway.clone(), keeper, site, protocols, was_reset: Rc::default() };
            Box::pin(open(session, first, client, server)).await;
            Ok(())
        }
        None => guard.relay(client, server, first).await,
    }
}

/// The client's first bytes and, if they are TLS, what they ask for.
async fn opening(client: &Stream, server: &Stream) -> io::Result<(Vec<u8>, Option<Hello>)> {
    let (mut first, mut reader) = (Vec::new(), HelloReader::default());
    loop {
        let more = tokio::select! {
            more = client.receive() => more?,
            // In TLS the server does not speak first.
            greeting = server.receive() => return client.send(&greeting?).await.map(|()| (first, None)),
        };
        first.extend(&more);
        match reader.push(&more) {
            Ok(None) if !more.is_empty() => {}
            hello => return Ok((first, hello.ok().flatten())),
        }
    }
}

/// The client's word is enough, as the server must then prove the name.
fn site(hello: &Hello, dialled: SocketAddrV4) -> Option<Site> {
    let host = match &hello.server_name {
        Some(name) => Host::Name(name.parse().ok()?),
        None => Host::Address((*dialled.ip()).into()),
    };
    Some(Site { host, port: dialled.port() })
}

/// Dropping this closes both pipes, which ends all that the session has started.
async fn open(session: Session, first: Vec<u8>, client: &Stream, server: &Stream) {
    let ((client, client_work), (server, server_work)) = (pipe(client, first), pipe(server, Vec::new()));
    let was_reset = session.was_reset.clone();
    spawn_local(session.run(client, server));
    // Whatever becomes of the server, the client is still owed what has arrived.
    let server_work = async {
        was_reset.set(server_work.await.is_err());
        pending().await
    };
    tokio::select! {
        _ = client_work => {}
        () = server_work => {}
    }
}
