//! Stands before a Podman older than 5, under which `docker run --rm` succeeds whatever its command did.
//!
//! The client waits for the container's removal, and Podman then reports the status 0. Only that request
//! is answered here. All else passes through unread.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

const INNER_SOCKET: &str = "/run/podman.sock";
/// A container that never started is removed without an exit.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) fn is_needed(podman: &Path) -> bool {
    let version = Command::new(podman).arg("--version").output();
    version.is_ok_and(|version| is_old(&String::from_utf8_lossy(&version.stdout)))
}

fn is_old(version: &str) -> bool {
    let major = version.split([' ', '.']).find_map(|word| word.parse::<u32>().ok());
    major.is_some_and(|major| major < 5)
}

/// Takes the clients of `outer`, and gives the listener for Podman.
pub(crate) fn start(outer: OwnedFd) -> io::Result<OwnedFd> {
    let (outer, inner) = (UnixListener::from(outer), UnixListener::bind(INNER_SOCKET)?);
    thread::Builder::new().spawn(move || {
        loop {
            // The supervisor shares this listener, and may have made it non-blocking.
            let _ = poll(&mut [PollFd::new(&outer, PollFlags::IN)], None);
            let _ = outer.accept().and_then(|(client, _)| {
                let podman = UnixStream::connect(INNER_SOCKET)?;
                thread::Builder::new().spawn(move || relay(&client, &podman))
            });
        }
    })?;
    Ok(inner.into())
}

fn relay(client: &UnixStream, podman: &UnixStream) {
    let is_caught = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = pass(podman, client, |_| None);
            if !is_caught.load(Ordering::SeqCst) {
                let _ = client.shutdown(Shutdown::Both);
            }
        });
        let caught = pass(client, podman, awaits_removal).ok().flatten();
        is_caught.store(caught.is_some(), Ordering::SeqCst);
        // An attached client closes its input long before the output ends.
        let _ = podman.shutdown(Shutdown::Write);
        caught.map(|path| answer_wait(client, &path))
    });
}

/// Copies until the end, or until `catch` takes a piece. A client writes a request's head in one piece.
fn pass(
    mut from: &UnixStream,
    mut to: &UnixStream,
    catch: fn(&[u8]) -> Option<String>,
) -> io::Result<Option<String>> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = from.read(&mut buffer)?;
        let caught = catch(&buffer[..count]);
        if count == 0 || caught.is_some() {
            return Ok(caught);
        }
        to.write_all(&buffer[..count])?;
    }
}

/// The path of a request that waits for a container's removal.
fn awaits_removal(piece: &[u8]) -> Option<String> {
    let target = piece.strip_prefix(b"POST ")?.split(|byte| *byte == b' ').next()?;
    let path = str::from_utf8(target).ok()?.strip_suffix("?condition=removed")?;
    (path.ends_with("/wait") && !path.contains("/libpod/")).then(|| path.into())
}

/// Answers at the time of the removal, with the status of the exit.
fn answer_wait(mut client: &UnixStream, path: &str) -> io::Result<()> {
    let (_, exit) = wait(path, "next-exit")?;
    let (head, removal) = wait(path, "removed")?;
    // The client starts the container only once it has the head.
    client.write_all(head.as_bytes())?;
    let of_removal = io::read_to_string(removal)?;
    exit.get_ref().set_read_timeout(Some(EXIT_PATIENCE))?;
    let of_exit = io::read_to_string(exit).ok().filter(|body| body.contains("StatusCode"));
    client.write_all(of_exit.unwrap_or(of_removal).as_bytes())
}

/// Gives the response's head, and its body to come. In HTTP/1.0 that ends with the connection.
fn wait(path: &str, condition: &str) -> io::Result<(String, BufReader<UnixStream>)> {
    let mut podman = UnixStream::connect(INNER_SOCKET)?;
    podman.write_all(
        format!("POST {path}?condition={condition} HTTP/1.0\r\nContent-Length: 0\r\n\r\n").as_bytes(),
    )?;
    let (mut head, mut response) = (String::new(), BufReader::new(podman));
    while !head.ends_with("\r\n\r\n") && response.read_line(&mut head)? > 0 {}
    Ok((head, response))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_wait_for_removal_of_an_old_podman_is_caught() {
        assert!(is_old("podman version 4.3.1\n") && !is_old("podman version 5.8.2\n") && !is_old(""));
        let caught = |target: &str| awaits_removal(format!("POST {target} HTTP/1.1\r\n\r\n").as_bytes());
        assert_eq!(caught("/v1.41/containers/a/wait?condition=removed").unwrap(), "/v1.41/containers/a/wait");
        assert_eq!(caught("/v1.41/containers/a/wait?condition=next-exit"), None);
        assert_eq!(caught("/v4/libpod/containers/a/wait?condition=removed"), None);
    }
}
