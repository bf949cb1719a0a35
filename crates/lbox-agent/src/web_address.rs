//! A URL that a box wants opened, in the one form that is both shown and passed on.

use std::net::{Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};
use url::{Host, Url};

pub const MAX_URL: usize = 8192;
const MAX_HOST: usize = 253;
const MAX_SHOWN: usize = 200;

/// Plain ASCII with no blank or control character. A name in another script is in its `xn--` form.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WebAddress(Url);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BadAddress {
    #[error("only http:// and https:// URLs open on the host")]
    NotWeb,
    #[error("a URL with a user name or password can disguise its site, so leave those out")]
    HasUser,
    #[error("its site is not a host name or an address")]
    Host,
    #[error("it is longer than {MAX_URL} bytes")]
    TooLong,
}

impl TryFrom<String> for WebAddress {
    type Error = BadAddress;

    fn try_from(text: String) -> Result<Self, BadAddress> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(BadAddress::NotWeb)?;
        let is_name = |name: &str| {
            name.len() <= MAX_HOST && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        if text.len().max(url.as_str().len()) > MAX_URL {
            Err(BadAddress::TooLong)
        } else if !url.username().is_empty() || url.password().is_some() {
            Err(BadAddress::HasUser)
        } else if !url.domain().is_none_or(is_name) {
            Err(BadAddress::Host)
        } else {
            Ok(Self(url))
        }
    }
}

impl From<WebAddress> for String {
    fn from(address: WebAddress) -> Self {
        address.0.into()
    }
}

impl WebAddress {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The scheme, host and port, never shortened.
    pub fn site(&self) -> String {
        self.0.origin().ascii_serialization()
    }

    /// What follows the site, cut short for a prompt.
    pub(crate) fn page(&self) -> String {
        let page = &self.0[url::Position::BeforePath..];
        match page.get(..MAX_SHOWN).filter(|start| start.len() < page.len()) {
            Some(start) => format!("{start}... ({} more characters)", page.len() - MAX_SHOWN),
            None => page.into(),
        }
    }

    /// For the record: queries and fragments often hold secrets.
    pub(crate) fn without_query(&self) -> String {
        format!("{}{}", self.site(), self.0.path().chars().take(MAX_SHOWN).collect::<String>())
    }

    /// The port, if the site is the machine on which the URL is opened.
    pub fn local_port(&self) -> Option<u16> {
        let is_local = match self.0.host()? {
            Host::Domain(name) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
            Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
            Host::Ipv6(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        };
        self.0.port_or_known_default().filter(|_| is_local)
    }

    /// The same page at a forwarded port.
    #[must_use]
    pub fn at_local_port(mut self, port: u16) -> Self {
        // Neither fails for a URL that has a host.
        let _ = self.0.set_port(Some(port));
        if let Some(Host::Ipv4(_) | Host::Ipv6(_)) = self.0.host()
            && self.0.host() != Some(Host::Ipv6(Ipv6Addr::LOCALHOST))
        {
            let _ = self.0.set_ip_host(Ipv4Addr::LOCALHOST.into());
        }
        self
    }

    /// The local port to which a login at this URL will send the browser.
    pub fn callback_port(&self) -> Option<u16> {
        self.0.query_pairs().find_map(|(_, value)| Self::try_from(value.into_owned()).ok()?.local_port())
    }

    /// Whether the site is a bare address, or a name that only a local network knows.
    pub(crate) fn may_be_private(&self) -> bool {
        self.0.domain().is_none_or(|name| {
            let ending = name.trim_end_matches('.').rsplit_once('.');
            ending.is_none_or(|(_, last)| ["local", "lan", "internal", "home", "arpa"].contains(&last))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<WebAddress, BadAddress> {
        text.to_owned().try_into()
    }

    #[test]
    fn p14_the_site_cannot_be_disguised() {
        for (text, site) in [
            ("https://gіthub.example/", "https://xn--gthub-n2e.example"),
            ("https://evil.example\\@good.example/", "https://evil.example"),
            ("HTTP://0x7f.1:81/", "http://127.0.0.1:81"),
        ] {
            assert_eq!(parse(text).unwrap().site(), site);
        }
        assert_eq!(parse("http://a.example/\x1b[2J \u{202e}").unwrap().page(), "/%1B[2J%20%E2%80%AE");
        assert_eq!(parse("https://good.example@evil.example/"), Err(BadAddress::HasUser));
        assert_eq!(parse("https://good.example\"x.example/"), Err(BadAddress::Host));
        assert_eq!(parse(&format!("http://a/{}", "é".repeat(2000))), Err(BadAddress::TooLong));
        for text in ["file:///tmp/x", "javascript:1", "--help", "index.html", ""] {
            assert_eq!(parse(text), Err(BadAddress::NotWeb));
        }
    }

    #[test]
    fn local_ports_are_found_and_moved() {
        let login = parse("https://id.example/?redirect_uri=http%3A%2F%2Flocalhost%3A8123%2Fdone").unwrap();
        assert_eq!((login.local_port(), login.callback_port()), (None, Some(8123)));
        let local = parse("http://0.0.0.0/a?b").unwrap();
        assert_eq!(local.local_port(), Some(80));
        assert_eq!(local.at_local_port(8080).as_str(), "http://127.0.0.1:8080/a?b");
    }
}
