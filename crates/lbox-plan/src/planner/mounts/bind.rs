//! Which paths of the host may be mounted, and what stands in for its sockets.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::{Mounter, Wanted};
use crate::error::Error;
use crate::exposure::{exposed_by, holds_engine, is_agent, is_engine, is_of_display, runtime_dirs};
use crate::planner::desktop;
use crate::planner::ledger::Phase;
use crate::{Desktop, Grant, Mount, MountSource, Service, Source, devices};

impl Mounter<'_> {
    pub(super) fn bind(&mut self, wanted: &Wanted) -> Result<Option<MountSource>, Error> {
        let Self { wishes, ledger, .. } = *self;
        let (folder, written) = (&wishes.project.folder, wanted.spec.source.as_deref().unwrap_or_default());
        let resolved = self.resolve(written)?;
        if is_agent(&resolved, ledger.host) {
            return Ok(self.in_place_of_host(wanted, Service::Agent));
        }
        if is_engine(&resolved, ledger.host) {
            return Ok(self.in_place_of_host(wanted, Service::Engine));
        }
        let path = resolved.path.clone();
        let allowed = if path == *folder {
            true
        } else if holds_engine(&resolved, ledger.host) {
            ledger.notice(format!(
                "{written} is not mounted: the host's container engine is never given to a box"
            ));
            false
        } else if path.starts_with(folder) || path == Path::new("/dev/null") {
            true
        } else if devices::is_in_dev(&path) {
            self.devices.add(&path, &wanted.spec.target, wanted.spec.read_only, wanted.source, ledger);
            false
        } else if let Some((server, target)) = self.desktop_socket(wanted, &path) {
            if desktop::is_given(server, wanted.source, ledger) {
                let source = MountSource::Socket(Service::Desktop(server));
                self.granted.push(Mount { source, target, read_only: false });
            }
            false
        } else if is_of_display(&path) && !resolved.exists()? {
            ledger.notice(format!("{written} is not mounted: this computer has no such display"));
            false
        } else {
            self.ask_for_bind(wanted, &path)
        };
        if allowed && ledger.phase == Phase::Start && !resolved.exists()? {
            resolved.refuse_links_under(&self.writable()?, ledger.host)?;
            if !path.starts_with(folder)
                || !self.options.volume_sources.iter().any(|source| source == written)
            {
                let is_flag = wanted.source == Source::Settings && wishes.project.run.is_some();
                let asker = if is_flag { "--mount" } else { wanted.source.name() };
                return Err(Error::MissingSource { path, target: wanted.spec.target.clone(), asker });
            }
            ledger.create_at_start(&path);
        }
        self.binds.push(resolved);
        Ok(allowed.then_some(MountSource::Bind(path)))
    }

    /// The host's socket is never mounted. lbox's own takes its place, unless that is switched off.
    fn in_place_of_host(&self, wanted: &Wanted, service: Service) -> Option<MountSource> {
        let (target, is_on) = (&wanted.spec.target, self.wishes.services(self.ledger).contains(&service));
        if self.is_sibling && service == Service::Agent {
            self.ledger
                .notice(format!("nothing is mounted at {target}: only the dev container gets an SSH agent"));
            return None;
        }
        let what = if service == Service::Agent { "confirming SSH agent" } else { "private Podman" };
        self.ledger.notice(if is_on {
            format!("{target} is the box's {what}, in place of the host's socket")
        } else {
            format!("nothing is mounted at {target}: the box's {what} is switched off, and the host's socket is never given")
        });
        let is_there = service == Service::Engine
            && !self.is_sibling
            && ["/var/run/docker.sock", "/run/docker.sock"].contains(&target.as_str());
        (is_on && !is_there).then_some(MountSource::Socket(service))
    }

    /// The server that a project means, and where it expects the socket. The user's own mount of one is
    /// taken as it is: it may be a nested compositor's.
    fn desktop_socket(&self, wanted: &Wanted, path: &Path) -> Option<(Desktop, String)> {
        let (target, host) = (&wanted.spec.target, self.ledger.host);
        if wanted.source == Source::Settings || wanted.is_workspace {
            None
        } else if runtime_dirs(host).any(|folder| folder.join("pulse") == path) {
            Some((Desktop::Pulseaudio, format!("{target}/native")))
        } else {
            desktop::server_at(path, host).map(|server| (server, target.clone()))
        }
    }

    fn ask_for_bind(&self, wanted: &Wanted, path: &Path) -> bool {
        let Wanted { spec, source, is_workspace } = wanted;
        let exposes = exposed_by(path, !spec.read_only, self.ledger.host);
        if *is_workspace && !spec.read_only && self.wishes.parsed.git_root.map(Path::new) == Some(path) {
            return self.ledger.granted(Grant::GitRoot { path: path.into(), exposes }, Source::Folder);
        }
        let grant = Grant::Mount {
            source: path.into(),
            target: spec.target.clone(),
            read_only: spec.read_only,
            is_socket: path.metadata().is_ok_and(|found| found.file_type().is_socket()),
            exposes,
        };
        self.ledger.granted(grant, *source)
    }
}
