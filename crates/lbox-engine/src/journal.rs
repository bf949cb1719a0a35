//! Podman's log. It names a failed request only at a level that also lists every other, so the keeper
//! sifts it for the box's log, and remembers the last failure that a client could not explain.

use std::io::{self, BufRead, BufReader, PipeWriter, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use crate::runtime;

/// Abstract, since the engine and the dev container share a network. It answers `MILLISECONDS_AGO TEXT`.
const SOCKET: &str = "lbox-engine-journal";
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_ANSWER: u64 = 8 << 10;
/// How the lines of the access log, of netavark and of a pull's progress start.
const NOISE: [&str; 6] = ["@ ", "[INFO ", "Copying ", "Getting image ", "Storing ", "Writing manifest"];

/// Gives the pipe for Podman's standard error.
pub(crate) fn start() -> io::Result<PipeWriter> {
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(SOCKET)?)?;
    let (pipe, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&pipe, true)?;
    listener.set_nonblocking(true)?;
    thread::Builder::new().spawn(move || {
        let (mut pipe, mut line, mut last) = (BufReader::new(pipe), Vec::new(), None);
        loop {
            let mut watched =
                [PollFd::new(pipe.get_ref(), PollFlags::IN), PollFd::new(&listener, PollFlags::IN)];
            let _ = poll(&mut watched, None);
            // Podman logs before it answers, so whatever an asker's request caused is read by the end of this.
            let asker = listener.accept();
            while let Ok(count) = pipe.read_until(b'\n', &mut line) {
                if count == 0 {
                    return;
                }
                if let Some(text) = sift(&String::from_utf8_lossy(&std::mem::take(&mut line))) {
                    let _ = writeln!(io::stderr(), "{text}");
                    last = explain(&text).map(|text| (Instant::now(), text)).or(last);
                }
            }
            if let (Ok((mut asker, _)), Some((at, text))) = (asker, &last) {
                let _ = asker.write_all(format!("{} {text}", at.elapsed().as_millis()).as_bytes());
            }
        }
    })?;
    Ok(writer)
}

/// The last unexplained failure, if it came after `since`. All that Podman has said is logged by then.
pub(crate) fn failure_since(since: Instant) -> Option<String> {
    let keeper = UnixStream::connect_addr(&SocketAddr::from_abstract_name(SOCKET).ok()?).ok()?;
    keeper.set_read_timeout(Some(PATIENCE)).ok()?;
    let answer = io::read_to_string(keeper.take(MAX_ANSWER)).ok()?;
    let (age, text) = answer.split_once(' ')?;
    (Duration::from_millis(age.parse().ok()?) <= since.elapsed()).then(|| text.into())
}

/// What is worth logging of a line such as `time="…" level=info msg="…"`.
fn sift(line: &str) -> Option<String> {
    let line = line.trim_end();
    let Some((level, quoted)) = line.split_once(" level=").and_then(|(_, rest)| rest.split_once(" msg="))
    else {
        return (!NOISE.iter().any(|start| line.starts_with(start))).then(|| line.into());
    };
    // Go's quoting is JSON's, but for rare escapes.
    let message = serde_json::Deserializer::from_str(quoted).into_iter().next().and_then(Result::ok);
    let message: String = message.unwrap_or_else(|| quoted.into());
    if level != "info" {
        return Some(format!("{level}: {message}"));
    }
    let (status, cause) = message.strip_prefix("Request Failed(")?.split_once("): ")?;
    // Clients find out what exists by asking for it.
    (status != "Not Found").then(|| format!("error: {}", cause.trim_end()))
}

/// Says what went wrong, where Docker's client shows only a status code or a misleading cause.
fn explain(error: &str) -> Option<String> {
    if let Some((_, cause)) = error.split_once(" for attach: ") {
        let cause = cause.split_once("lbox: ").map_or(cause, |(_, ours)| ours);
        return Some(format!("the container cannot start: {cause}"));
    }
    let (_, path) = error.strip_suffix(": read-only file system")?.rsplit_once("mkdir ")?;
    runtime::refusal_of(path.as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trouble_is_logged() {
        for (line, kept) in [
            (r#"time="1" level=info msg="Request Failed(Conflict): no \"x\"""#, Some(r#"error: no "x""#)),
            (r#"time="1" level=warning msg="odd" key=value"#, Some("warning: odd")),
            ("Error: no store\n", Some("Error: no store")),
            (r#"time="1" level=info msg="Request Failed(Not Found): no such image""#, None),
            (r#"time="1" level=info msg="Using sqlite""#, None),
            (r#"@ - - [1] "HEAD /_ping HTTP/1.1" 200 0"#, None),
        ] {
            assert_eq!(sift(line).as_deref(), kept, "{line}");
        }
    }
}
