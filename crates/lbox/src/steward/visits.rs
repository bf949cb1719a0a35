//! What a box has to show the user: pages that its programs want opened, and its new ports.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread;

use lbox_agent::{Broker, Fact, MAX_URL, Visit, WebAddress};
use lbox_base::{Channel, Context as _, Report, Result, text};
use lbox_net::{Announcement, Forwarded};

use super::{PATIENCE, PAUSE, Steward};
use crate::{agent, browser, output};

impl Steward {
    /// One at a time. [`crate::browser::open_url`] is the other end.
    pub(super) fn serve_browser(&self, listener: &UnixListener) {
        let serve = |mut asker: UnixStream| -> io::Result<()> {
            asker.set_read_timeout(Some(PATIENCE))?;
            asker.set_write_timeout(Some(PATIENCE))?;
            let mut line = String::new();
            BufReader::new((&asker).take(MAX_URL as u64 + 1)).read_line(&mut line)?;
            let refusal = self.open_for_box(line.trim_end_matches('\n'), asker.as_fd()).err();
            let words: Vec<_> =
                refusal.into_iter().flat_map(|it| [it.message].into_iter().chain(it.hint)).collect();
            writeln!(asker, "{}", text::one_line(&words.join("; ")))
        };
        for asker in listener.incoming() {
            // An error here concerns only the program that asked.
            let _ = asker.and_then(serve);
            thread::sleep(PAUSE);
        }
    }

    /// Passes on what the gateway says of new ports, and its questions.
    pub(super) fn serve_announcements(self: &Arc<Self>, gateway: Channel) {
        let gateway = Arc::new(gateway);
        while let Ok(announcement) = gateway.receive() {
            match announcement {
                // The log has it too, so this is no reason to start a broker.
                Announcement::Note(line) => {
                    if let Ok(Some(broker)) = Broker::connect(&agent::places(&self.context)) {
                        let _ = broker.note(self.caller.clone(), line);
                    }
                }
                Announcement::Ask { host, port } => {
                    let (steward, gateway) = (Arc::clone(self), Arc::clone(&gateway));
                    let _ = thread::Builder::new().spawn(move || {
                        steward.answer_for(host, port, gateway.as_fd()).inspect_err(output::error)
                    });
                    thread::sleep(PAUSE);
                }
                Announcement::Open { box_port, url } => {
                    let (steward, gateway) = (Arc::clone(self), Arc::clone(&gateway));
                    let _ = thread::Builder::new().spawn(move || {
                        let facts = vec![Fact::new("Why", format!("port {box_port} of the box has opened"))];
                        let opened = parse(&url).and_then(|url| steward.open(url, facts, gateway.as_fd()));
                        if let Err(report) = opened {
                            output::advice(&report.during(format!("did not open {url}")));
                        }
                    });
                    thread::sleep(PAUSE);
                }
            }
        }
    }

    /// In the box, `localhost` means the box.
    fn open_for_box(&self, url: &str, asker: BorrowedFd<'_>) -> Result<()> {
        let mut address = parse(url)?;
        // This makes the gateway look, so a callback's port is there before the browser is.
        let gateway = lbox_supervisor::gateway::connect(&self.context.box_dir(&self.project))?;
        let forwards = gateway.ports()?.forwards;
        let places_of = |port| {
            let is_local =
                |it: &&Forwarded| it.address.ip().is_loopback() || it.address.ip().is_unspecified();
            forwards
                .iter()
                .filter(move |it| it.own_port() == Some(port))
                .filter(is_local)
                .map(|it| it.address.port())
        };

        let mut facts = Vec::new();
        if let Some(port) = address.local_port() {
            let on_host = places_of(port).next().ok_or_else(|| {
                Report::new(format!("port {port} of the box is not forwarded"))
                    .or_hint(format!("start its server first, or run `lbox ports add {port}` on the host"))
            })?;
            address = address.at_local_port(on_host);
            facts.push(Fact::new("Leads to", format!("port {port} of the box")));
        }
        if let Some(port) = address.callback_port().filter(|port| places_of(*port).all(|it| it != *port)) {
            facts.push(Fact::warning(format!(
                "the page may lead back to localhost:{port}, which is not this box's now; see `lbox ports`"
            )));
        }
        self.open(address, facts, asker)
    }

    fn open(&self, address: WebAddress, facts: Vec<Fact>, asker: BorrowedFd<'_>) -> Result<()> {
        let settings = self.context.settings(Some(&self.project))?;
        let (program, arguments) = browser::find(&settings.editor, &self.context.reach())?;
        let broker = Broker::connect_or_start(&agent::places(&self.context), agent::broker_command)?;
        broker.visit(self.caller.clone(), Visit { address, facts, program, arguments }, asker)
    }
}

fn parse(url: &str) -> Result<WebAddress> {
    WebAddress::try_from(url.to_owned()).context("it is refused")
}
