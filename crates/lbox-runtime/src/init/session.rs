//! One conversation with the host.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};

use lbox_base::Channel;

use super::spawn::Launch;
use super::{Exit, Process, Request, Shared, StartError, dial, exec, keep, owners};

/// The names of the services that are running.
static SERVICES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// An error only ever means that the caller has gone, so there is nobody to tell.
pub(super) fn serve(caller: &Channel, shared: &Shared) -> io::Result<()> {
    let (request, mut fds) = caller.receive_with()?;
    match request {
        Request::Exec(process, streams) => exec::serve(caller, shared, &process, streams),
        Request::Service { name, process } => {
            service(caller, shared, &name, &process, fds.pop().map_or_else(Stdio::null, Stdio::from))
        }
        Request::Keep(duties) => keep::serve(caller, shared, &duties),
        Request::Dial => dial::serve(caller),
        Request::Owners => owners::serve(caller),
    }
}

fn service(caller: &Channel, shared: &Shared, name: &str, process: &Process, input: Stdio) -> io::Result<()> {
    let services = || SERVICES.lock().unwrap_or_else(PoisonError::into_inner);
    if !services().insert(name.into()) {
        return caller.send(&Ok::<_, StartError>(()));
    }
    let started = Launch::new(process, shared)
        .and_then(|launch| launch.start([input, Stdio::inherit(), Stdio::inherit()], false));
    let _ = caller.send(&started.as_ref().map(drop));
    let exit = started.ok().and_then(|child| child.exit.receive::<Exit>().ok());
    services().remove(name);

    let Some(exit) = exit else { return Ok(()) };
    writeln!(io::stderr(), "the {name} ended with status {}", exit.status())?;
    caller.send(&exit)
}
