//! The log of calls that the shim does not know. Dev Containers is closed source, so there will be some.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

use lbox_base::{Context as _, Dirs, Report, Result, text};

/// Beyond this, the log becomes the one old log.
const MAX_BYTES: u64 = 64 << 10;
const MAX_CHARACTERS: usize = 500;

/// Logs the call, and gives the error for it.
pub fn report(dirs: &Dirs, words: &[OsString], why: &str) -> Report {
    let path = dirs.data.join("docker-shim.log");
    let logged = match Dirs::create_private(&dirs.data).and_then(|()| append(&path, &redact(words))) {
        Ok(()) => format!("the call is logged in {}", path.display()),
        Err(report) => report.message,
    };
    Report::new(format!("lbox's Docker shim does not know this call: {why}"))
        .or_hint(format!("`lbox docker --help` lists what it knows; {logged}"))
}

fn append(path: &Path, call: &str) -> Result<()> {
    if path.metadata().is_ok_and(|log| log.len() > MAX_BYTES) {
        let _ = fs::rename(path, path.with_extension("log.old"));
    }
    let line = format!("{} {call}\n", humantime::format_rfc3339_seconds(SystemTime::now()));
    let log = File::options().create(true).append(true).mode(0o600).open(path);
    log.and_then(|mut log| log.write_all(line.as_bytes()))
        .with_context(|| format!("cannot log the call in {}", path.display()))
}

/// The grammar of an unknown call is unknown, so whatever follows a `=` may be a secret.
fn redact(words: &[OsString]) -> String {
    let mut shown: Vec<String> = Vec::new();
    for word in words.iter().map(|word| word.to_string_lossy()) {
        let is_query = shown.last().is_some_and(|last| last == "--filter" || last == "--format");
        shown.push(match word.split_once('=') {
            Some((name, _)) if !is_query => format!("{name}=..."),
            _ => word.to_string(),
        });
        if word == "login" {
            break;
        }
    }
    text::one_line(&shown.join(" ").chars().take(MAX_CHARACTERS).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_left_out() {
        for (call, expected) in [
            ("x -e A=1 -iteB=2 --env=C=3 --filter a=b", "x -e A=... -iteB=... --env=... --filter a=b"),
            ("login -p secret", "login"),
        ] {
            assert_eq!(redact(&call.split(' ').map(Into::into).collect::<Vec<_>>()), expected);
        }
    }
}
