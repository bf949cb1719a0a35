//! A file of any size from the web, with the host's CAs and with neither a proxy nor a login.

use std::io::Read;
use std::num::NonZeroU32;

use lbox_base::Report;
use reqwest::Url;
use reqwest::header::{HeaderMap, LAST_MODIFIED};

use crate::error::Error;
use crate::registry::{Http, retrying};
use crate::source::Transport;
use crate::{Environment, Registries};

/// Hands the body to `take` piece by piece, and gives its `Last-Modified`. It starts threads.
pub fn stream(
    url: &Url,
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

    let mut piece = vec![0; 64 << 10];
    loop {
        match response.read(&mut piece).map_err(|error| explain(http.broken(response.url(), &error)))? {
            0 => break,
            length => take(&piece[..length])?,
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
