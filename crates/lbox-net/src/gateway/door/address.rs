//! The editor's random name and token.

use std::io;
use std::net::Ipv4Addr;

use rustix::rand::{GetRandomFlags, getrandom};

use crate::EditorAddress;
use crate::gateway::listen::{Mark, Port};

const NAME_BYTES: usize = 12;
const TOKEN_BYTES: usize = 24;

/// Listens at the preferred origin, or else at a wholly new one. The token is always new: open tabs
/// may have sent the old one to whatever had the port meanwhile.
pub fn bind(preferred: Option<EditorAddress>) -> io::Result<(Port, EditorAddress)> {
    let on = |port| Port::bind((Ipv4Addr::LOCALHOST, port).into(), Mark::Editor);
    if let Some(address) = preferred.filter(is_well_formed)
        && let Ok(port) = on(address.port)
    {
        return Ok((port, EditorAddress { token: secret()?, ..address }));
    }
    let port = on(0)?;
    let name = format!("lbox-{}.localhost", random::<NAME_BYTES>()?);
    let address = EditorAddress { name, port: port.address.port(), token: secret()? };
    Ok((port, address))
}

pub fn secret() -> io::Result<String> {
    random::<TOKEN_BYTES>()
}

/// Whether a `Host` header names the editor of any box.
pub fn is_editor_host(host: &str) -> bool {
    let name = host.split(':').next().unwrap_or_default();
    is_editor_name(name.trim_end_matches('.').to_ascii_lowercase().as_str())
}

fn is_editor_name(name: &str) -> bool {
    let digits = name.strip_prefix("lbox-").and_then(|rest| rest.strip_suffix(".localhost"));
    digits.is_some_and(|digits| is_hex(digits, NAME_BYTES))
}

fn is_well_formed(address: &EditorAddress) -> bool {
    address.port != 0 && is_editor_name(&address.name)
}

fn is_hex(text: &str, bytes: usize) -> bool {
    text.len() == 2 * bytes && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

fn random<const BYTES: usize>() -> io::Result<String> {
    let mut bytes = [0; BYTES];
    // The kernel never cuts short a request of up to 256 bytes.
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(hex::encode(bytes))
}
