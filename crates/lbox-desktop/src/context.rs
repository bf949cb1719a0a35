//! Wayland's security contexts, by which a compositor knows a client as a sandbox's, and keeps from it
//! the protocols that capture the screen, watch the clipboard or type.

use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::{fs, process};

use lbox_base::{Context, Result};
use wayland_client::globals::{BindError, GlobalListContents, registry_queue_init};
use wayland_client::protocol::wl_registry::{Event, WlRegistry};
use wayland_client::{Connection, Dispatch, QueueHandle, delegate_noop};
use wayland_protocols::wp::security_context::v1::client::wp_security_context_manager_v1::WpSecurityContextManagerV1 as Manager;
use wayland_protocols::wp::security_context::v1::client::wp_security_context_v1::WpSecurityContextV1;

const ENGINE: &str = "dev.lbox";

/// The compositor forgets the context when this is dropped.
#[derive(Debug)]
pub struct SecurityContext {
    _lifeline: PipeWriter,
}

/// Gives a new connection that the compositor knows as a box's, or `None` if it has no security contexts.
///
/// `folder` is one that only the user can enter, and has a socket for a moment.
pub fn confine(
    compositor: UnixStream,
    box_name: &str,
    folder: &Path,
) -> Result<Option<(UnixStream, SecurityContext)>> {
    let step = "cannot make a Wayland security context";
    let connection = Connection::from_socket(compositor).context(step)?;
    let (globals, mut queue) = registry_queue_init::<Quiet>(&connection).context(step)?;
    let manager: Manager = match globals.bind(&queue.handle(), 1..=1, ()) {
        Err(BindError::NotPresent) => return Ok(None),
        bound => bound.context(step)?,
    };
    let (listener, connection) = listener_with_one_client(folder).context(step)?;
    let (hang_up, _lifeline) = io::pipe().context(step)?;
    let context = manager.create_listener(listener.as_fd(), hang_up.as_fd(), &queue.handle(), ());
    context.set_sandbox_engine(ENGINE.into());
    context.set_app_id(box_name.into());
    context.set_instance_id(process::id().to_string());
    context.commit();
    queue.roundtrip(&mut Quiet).context(step)?;
    Ok(Some((connection, SecurityContext { _lifeline })))
}

fn listener_with_one_client(folder: &Path) -> io::Result<(UnixListener, UnixStream)> {
    // A socket's path must fit 108 bytes.
    let folder = fs::File::open(folder)?;
    let path = format!("/proc/self/fd/{}/wayland-{}.sock", folder.as_raw_fd(), process::id());
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path)?;
    let client = UnixStream::connect(&path);
    fs::remove_file(&path)?;
    Ok((listener, client?))
}

/// No event matters here.
struct Quiet;

delegate_noop!(Quiet: Manager);
delegate_noop!(Quiet: WpSecurityContextV1);

impl Dispatch<WlRegistry, GlobalListContents> for Quiet {
    fn event(
        _: &mut Self,
        _: &WlRegistry,
        _: Event,
        _: &GlobalListContents,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::thread;

    use super::*;
    use crate::relay::receive;

    fn message(object: u32, body: &[&[u8]]) -> Vec<u8> {
        let body = body.concat();
        let size = u32::try_from(body.len() + 8).unwrap() << 16;
        [&object.to_ne_bytes()[..], &size.to_ne_bytes(), &body].concat()
    }

    /// Offers only the manager. Gives the context's listener, and all requests that were not to the display.
    fn compositor(mut client: UnixStream) -> (UnixListener, Vec<u8>) {
        let (mut fds, mut requests, mut header) = (Vec::new(), Vec::new(), [0; 8]);
        let word = |bytes: &[u8]| u32::from_ne_bytes(bytes[..4].try_into().unwrap());
        while let (8, more) = receive(&client, &mut header).unwrap() {
            fds.extend(more);
            let mut body = vec![0; (word(&header[4..]) >> 16) as usize - 8];
            client.read_exact(&mut body).unwrap();
            let [one, length] = [1_u32, 31].map(u32::to_ne_bytes);
            let answer = match (word(&header), word(&header[4..]) & 0xffff) {
                (1, 0) => message(word(&body), &[&one]),
                (1, _) => message(word(&body), &[&one, &length, b"wp_security_context_manager_v1\0\0", &one]),
                _ => {
                    requests.extend(body);
                    continue;
                }
            };
            client.write_all(&answer).unwrap();
        }
        (fds.swap_remove(0).into(), requests)
    }

    #[test]
    fn the_connection_goes_to_the_contexts_listener_and_leaves_no_file() {
        let (folder, (ours, theirs)) = (tempfile::tempdir().unwrap(), UnixStream::pair().unwrap());
        let serving = thread::spawn(|| compositor(theirs));
        let (mut confined, _context) = confine(ours, "the-box", folder.path()).unwrap().unwrap();
        let (listener, requests) = serving.join().unwrap();
        let requests = String::from_utf8_lossy(&requests);
        assert!(requests.contains(ENGINE) && requests.contains("the-box"));

        confined.write_all(b"hello").unwrap();
        drop(confined);
        assert_eq!(io::read_to_string(listener.accept().unwrap().0).unwrap(), "hello");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_compositor_that_hangs_up_is_not_taken_for_one_without_contexts() {
        let (ours, _) = UnixStream::pair().unwrap();
        assert!(confine(ours, "the-box", "/".as_ref()).is_err());
    }
}
