//! The host's HTTP proxy, as its environment describes it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::resolver::{Resolver, Unresolved};
use crate::{Host, Name, Rule};

/// The variables that the gateway reads.
pub const PROXY_VARIABLES: [&str; 6] =
    ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY"];
const MAX_REPLY: usize = 16 << 10;
const UNANSWERED_KEPT: usize = 256;
const UNANSWERED_FOR: Duration = Duration::from_secs(60);

/// A variable that cannot be used fails its connections; they never go around the proxy.
type Setting = Result<Proxy, String>;

pub struct Proxies {
    https: Option<Setting>,
    http: Option<Setting>,
    exempt: Vec<Rule>,
    /// Names whose look-up timed out, so that not every connection waits for it again.
    unanswered: RefCell<HashMap<Name, Instant>>,
}

pub struct Proxy {
    host: Host,
    pub port: u16,
    /// Encoded for Basic authentication.
    credentials: Option<String>,
}

impl Proxies {
    pub fn new(variables: &BTreeMap<String, String>) -> Self {
        let get = |name: &str| {
            let values =
                [name.to_lowercase(), name.into()].into_iter().filter_map(|name| variables.get(&name));
            values.map(|value| value.trim()).find(|value| !value.is_empty())
        };
        let exempt = || get("NO_PROXY").unwrap_or_default().split([',', ' ']);
        // The URL may hold a password, so the message does not quote it.
        let setting = |name| {
            let url = get(name).filter(|_| !exempt().any(|entry| entry == "*"))?;
            Some(
                Proxy::parse(url)
                    .ok_or(format!("{name} is not of the form http://[USER:PASSWORD@]HOST[:PORT]")),
            )
        };
        Self {
            https: setting("HTTPS_PROXY"),
            http: setting("HTTP_PROXY"),
            exempt: exempt().flat_map(exemptions).collect(),
            unanswered: RefCell::default(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Proxy> {
        self.https.iter().chain(&self.http).flatten()
    }

    pub fn is_named(&self, name: &Name) -> bool {
        self.all().any(|proxy| matches!(&proxy.host, Host::Name(own) if own == name))
    }

    /// Whether a proxy would carry a connection to this name on some port.
    pub fn may_carry(&self, name: &Name) -> bool {
        [80, 443].into_iter().any(|port| self.carrier(Some(name), &[], port).is_some())
    }

    pub fn carrier(&self, name: Option<&Name>, addresses: &[IpAddr], port: u16) -> Option<&Setting> {
        let exempt =
            self.exempt.iter().filter(|rule| rule.port().is_none_or(|own| own == port)).any(|rule| {
                name.is_some_and(|name| rule.covers_name(name))
                    || addresses.iter().any(|address| rule.covers_address(*address))
            });
        self.http.as_ref().filter(|_| port == 80).or(self.https.as_ref()).filter(|_| !exempt)
    }

    pub fn lately_unanswered(&self, name: &Name) -> bool {
        self.unanswered.borrow().get(name).is_some_and(|at| at.elapsed() < UNANSWERED_FOR)
    }

    pub fn note_unanswered(&self, name: &Name) {
        let mut unanswered = self.unanswered.borrow_mut();
        if unanswered.len() == UNANSWERED_KEPT {
            unanswered.clear();
        }
        unanswered.insert(name.clone(), Instant::now());
    }
}

/// An entry of `NO_PROXY` covers a name and everything below it. Other tools skip bad entries too.
fn exemptions(entry: &str) -> impl Iterator<Item = Rule> {
    let entry = entry.trim_start_matches(['*', '.']);
    [entry.parse(), format!("*.{entry}").parse()].into_iter().flatten()
}

impl Proxy {
    fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        if !scheme.eq_ignore_ascii_case("http") {
            return None;
        }
        let (user, place) = rest.rsplit_once('@').map_or((None, rest), |(user, place)| (Some(user), place));
        let place = place.trim_end_matches('/');
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (place, 80),
        };
        let address = host.trim_matches(['[', ']']).parse().map(Host::Address);
        let credentials = user.map(|user| {
            let colon = (!user.contains(':')).then_some(b':');
            BASE64_STANDARD.encode(percent_decode_str(user).chain(colon).collect::<Vec<_>>())
        });
        Some(Self { host: address.or_else(|_| host.parse().map(Host::Name)).ok()?, port, credentials })
    }

    pub async fn addresses(&self, resolver: &Resolver) -> Result<Vec<IpAddr>, Unresolved> {
        match &self.host {
            Host::Address(address) => Ok(vec![*address]),
            Host::Name(name) => resolver.addresses(name).await,
        }
    }

    /// Turns a connection to the proxy into one to `target`.
    pub async fn tunnel(&self, stream: &mut TcpStream, target: &str) -> io::Result<()> {
        let login = self.credentials.as_ref().map(|login| format!("Proxy-Authorization: Basic {login}\r\n"));
        let request =
            format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", login.unwrap_or_default());
        stream.write_all(request.as_bytes()).await?;
        // Byte by byte, because what follows the reply belongs to the box.
        let mut reply = Vec::new();
        while !reply.ends_with(b"\r\n\r\n") && !reply.ends_with(b"\n\n") {
            if reply.len() == MAX_REPLY {
                return Err(io::Error::other("its reply is too long"));
            }
            reply.push(stream.read_u8().await?);
        }
        let status =
            String::from_utf8_lossy(&reply).split_whitespace().nth(1).and_then(|code| code.parse().ok());
        match status {
            Some(200..=299u16) => Ok(()),
            Some(407) => Err(io::Error::other("it answered 407; put a valid USER:PASSWORD@ in its URL")),
            Some(status) => Err(io::Error::other(format!("it answered {status}"))),
            None => Err(io::Error::other("it does not speak HTTP")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls() {
        let name = |text: &str| Host::Name(text.parse().unwrap());
        for (url, host, port, login) in [
            ("proxy.test", name("proxy.test"), 80, None),
            ("HTTP://Proxy.test:3128/", name("proxy.test"), 3128, None),
            ("http://[::1]", Host::Address("::1".parse().unwrap()), 80, None),
            ("http://a%40b:p@ss@proxy.test:8", name("proxy.test"), 8, Some("a@b:p@ss")),
            ("http://user@proxy.test:8", name("proxy.test"), 8, Some("user:")),
        ] {
            let proxy = Proxy::parse(url).unwrap();
            let login = login.map(|login| BASE64_STANDARD.encode(login));
            assert_eq!((proxy.host, proxy.port, proxy.credentials), (host, port, login), "{url}");
        }
        for url in ["socks5://proxy.test", "https://proxy.test", "http://", "proxy.test:x"] {
            assert!(Proxy::parse(url).is_none(), "{url}");
        }
    }

    #[test]
    fn the_port_and_no_proxy_choose_the_carrier() {
        let variables = [
            ("HTTPS_PROXY", "p:1"),
            ("http_proxy", "p:2"),
            ("NO_PROXY", ".a.test, b.test:22,192.0.2.0/24,?"),
        ];
        let proxies = Proxies::new(&variables.map(|(name, value)| (name.into(), value.into())).into());
        for (name, address, port, expected) in [
            ("x.test", "203.0.113.1", 443, Some(1)),
            ("x.test", "203.0.113.1", 80, Some(2)),
            ("a.test", "203.0.113.1", 443, None),
            ("x.a.test", "203.0.113.1", 443, None),
            ("xa.test", "203.0.113.1", 443, Some(1)),
            ("b.test", "203.0.113.1", 22, None),
            ("b.test", "203.0.113.1", 23, Some(1)),
            ("x.test", "192.0.2.1", 443, None),
        ] {
            let carrier = proxies.carrier(Some(&name.parse().unwrap()), &[address.parse().unwrap()], port);
            assert_eq!(carrier.map(|proxy| proxy.as_ref().unwrap().port), expected, "{name}:{port}");
        }
    }
}
