//! `xdg-open` and `$BROWSER` in a box: they ask the host to open a URL.
//!
//! The request is the URL on one line. The answer is an empty line, or the reason for a refusal.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;

use lbox_base::{Context, Report, Result};
use lbox_plan::Service;

use crate::output;

pub const XDG_OPEN: &str = "xdg-open";
/// An image's own `xdg-open` follows `$BROWSER` only if that has another name.
pub const BROWSER: &str = "lbox-browser";
/// As `xdg-open` numbers them.
const BAD_USAGE: u8 = 1;
const FAILED: u8 = 4;

/// Plays the program that `argv[0]` names, if it is one of these.
pub fn play(name: &OsStr, rest: &[OsString]) -> Option<ExitCode> {
    let name = Path::new(name).file_name()?.to_str().filter(|name| [XDG_OPEN, BROWSER].contains(name))?;
    let status = match rest {
        [url] if !url.as_encoded_bytes().starts_with(b"-") => {
            ask_host(&url.to_string_lossy()).inspect_err(output::error).map_or(FAILED, |()| 0)
        }
        _ => {
            output::step(format!("usage: {name} URL\nAsks to open an http(s) URL in the host's browser."));
            if rest == ["--help"] { 0 } else { BAD_USAGE }
        }
    };
    Some(status.into())
}

fn ask_host(url: &str) -> Result<()> {
    let exchange = || {
        let mut host = UnixStream::connect(Service::Browser.socket())?;
        // Browsers drop line breaks too.
        host.write_all(format!("{}\n", url.replace('\n', "")).as_bytes())?;
        io::BufRead::lines(io::BufReader::new(host)).next().ok_or(io::ErrorKind::UnexpectedEof)?
    };
    match exchange().context("cannot reach lbox on the host")?.as_str() {
        "" => Ok(()),
        reason => Err(Report::new(format!("lbox did not open {url}: {reason}"))),
    }
}
