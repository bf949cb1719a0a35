//! A large file from the web, with the host's CAs and with neither a proxy nor a login.

use std::io::Read;
use std::num::NonZeroU32;

use lbox_base::Report;
use reqwest::Url;
use reqwest::header::{HeaderMap, LAST_MODIFIED};

use crate::error::Error;
use crate::registry::{Http, retrying};
use crate::source::Transport;
use crate::{Environment, Registries};

/// Hands at most `limit` bytes to `take`, piece by piece, and gives the `Last-Modified`. It starts threads.
pub fn stream(
    url: &Url,
    limit: u64,
    take: &mut dyn FnMut(&[u8]) -> lbox_base::Result<()>,
) -> lbox_base::Result<Option<String>> {
    let mut environment = Environment::current("/".as_ref());
    environment.variables.retain(|name, _| name == "SSL_CERT_FILE" || name == "SSL_CERT_DIR");
    let settings = Registries { timeout: NonZeroU32::new(60), ..Registries::default() };
    let transport = Transport { any_plain_http: true, ..Transport::new(&settings, environment) };
    let http = Http::new(&transport)?;
    let ask = || match http.get(url, &HeaderMap::new(), None)? {
        response if response.status().is_success() => Ok(response),
        response => Err(http.refusal(response)),
    };
    let mut response = retrying(ask).map_err(explain)?;

    let too_large = || {
        explain(Error::TooLarge { what: "download", limit })
            .or_hint("fetch it in a RUN step, which has no limit")
    };
    if response.content_length().is_some_and(|stated| stated > limit) {
        return Err(too_large());
    }
    let (mut piece, mut left) = (vec![0; 64 << 10], limit);
    loop {
        match response.read(&mut piece).map_err(|error| explain(http.broken(response.url(), &error)))? {
            0 => break,
            length => {
                left = left.checked_sub(length as u64).ok_or_else(too_large)?;
                take(&piece[..length])?;
            }
        }
    }
    Ok(response.headers().get(LAST_MODIFIED).and_then(|date| Some(date.to_str().ok()?.to_owned())))
}

/// The other hints speak of registries.
fn explain(error: Error) -> Report {
    match error {
        Error::Certificate { .. } => error.into(),
        _ => Report::new(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, Write};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_body_with_no_end_is_cut_off_at_the_limit() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        std::thread::spawn(move || {
            let (mut client, _) = listener.accept()?;
            let _request = client.read(&mut [0; 4096])?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            io::copy(&mut io::repeat(0), &mut client)
        });
        let mut taken = 0;
        let outcome = stream(&url, 1 << 20, &mut |piece| {
            taken += piece.len();
            Ok(())
        });
        assert!(outcome.unwrap_err().message.contains("larger than the limit of 1 MiB"));
        assert!((1..=1 << 20).contains(&taken), "{taken}");
    }
}
