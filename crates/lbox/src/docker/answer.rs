//! Answers one call.

use std::ffi::OsString;
use std::time::SystemTime;

use lbox_base::{Report, Result};
use lbox_supervisor::Running;
use serde_json::{Value, json};

use super::call::{
    ContainerVerb, ContextVerb, Format, ImageVerb, Inspect, Kind, Listing, Ps, SystemVerb, Verb, VolumeVerb,
};
use super::container::{Container, status};
use super::filter::{Filter, Subject, passes};
use super::template::Template;
use super::{events, exec, inspect, shapes, system, unknown};
use crate::context::Context;
use crate::{output, start};

const EVENT_TEXT: &str = "{{.time}} container {{.Action}} {{.id}} (name={{.Actor.Attributes.name}})";

pub struct Answer<'a> {
    pub context: &'a Context,
    /// The call as it was typed.
    pub words: &'a [OsString],
}

impl Answer<'_> {
    /// Gives the exit status.
    pub fn to(&self, verb: &Verb) -> Result<u8> {
        match verb {
            Verb::OnContainer(ContainerVerb::Inspect(call)) => return self.inspect(call, call.kind),
            Verb::OnContainer(verb) | Verb::Container(verb) => return self.container(verb),
            Verb::Image(ImageVerb::Inspect(call)) => return self.inspect(call, Some(Kind::Image)),
            Verb::OnSystem(verb) | Verb::System(verb) => self.system(verb),
            Verb::Version(Format { format }) => {
                self.print_or(format, system::VERSION_TEXT, &system::version())
            }
            Verb::Context(ContextVerb::Show) => output::line(system::CONTEXT),
            Verb::Context(ContextVerb::Ls(listing)) => {
                let columns = [("NAME", "Name"), ("DOCKER ENDPOINT", "DockerEndpoint")];
                self.list(listing, columns, &[system::context_summary()])
            }
            Verb::Context(ContextVerb::Inspect { format, .. }) => {
                self.print_all(format, &[system::context()])
            }
            Verb::Volume(VolumeVerb::Ls { listing, filter }) => self.volumes(listing, filter),
        }
        .map(|()| 0)
    }

    fn container(&self, verb: &ContainerVerb) -> Result<u8> {
        let change = |names: &[String], act: &dyn Fn(Container) -> Result<()>| {
            Ok(each(names, |name| {
                Container::find(self.context, name).and_then(act).and_then(|()| output::line(name))
            }))
        };
        match verb {
            ContainerVerb::Ps(call) => self.ps(call).map(|()| 0),
            ContainerVerb::Inspect(call) => self.inspect(call, Some(Kind::Container)),
            ContainerVerb::Exec(call) => exec::exec(self.context, call),
            ContainerVerb::Start { containers } => {
                change(containers, &|one| start::connect(self.context, (one.dir, one.record)).map(drop))
            }
            ContainerVerb::Stop { containers, .. } => {
                change(containers, &|one| one.running()?.map_or(Ok(()), Running::stop))
            }
        }
    }

    fn system(&self, verb: &SystemVerb) -> Result<()> {
        match verb {
            SystemVerb::Info(Format { format }) => {
                let all = Container::all(self.context)?;
                let running = all.iter().filter(|one| matches!(one.running(), Ok(Some(_)))).count();
                let info = system::info(running, all.len() - running, self.context.store().list()?.len());
                self.print_or(format, system::INFO_TEXT, &info)
            }
            SystemVerb::Events { filter, format } => events::watch(self.context, |container, action| {
                if !passes(filter, &container.subject(action)) {
                    return Ok(());
                }
                self.print_or(format, EVENT_TEXT, &shapes::event(container, action, SystemTime::now()))
            }),
        }
    }

    fn ps(&self, call: &Ps) -> Result<()> {
        let wants_stopped = call.all || call.filter.iter().any(Filter::is_on_state);
        let mut rows = Vec::new();
        for container in Container::all(self.context)? {
            let is_running = container.running()?.is_some();
            if (is_running || wants_stopped) && passes(&call.filter, &container.subject(status(is_running))) {
                rows.push(shapes::summary(&container, is_running, call.no_trunc));
            }
        }
        let columns = [("CONTAINER ID", "ID"), ("IMAGE", "Image"), ("STATUS", "Status"), ("NAMES", "Names")];
        self.list(&call.listing, columns, &rows)
    }

    fn inspect(&self, call: &Inspect, kind: Option<Kind>) -> Result<u8> {
        let mut found = Vec::new();
        let status =
            each(&call.names, |name| inspect::inspect(self.context, kind, name).map(|one| found.push(one)));
        self.print_all(&call.format, &found).map(|()| status)
    }

    fn volumes(&self, listing: &Listing, filters: &[Filter]) -> Result<()> {
        let mut names = Vec::new();
        for container in Container::all(self.context)? {
            names.extend(container.dir.volume_names()?.iter().map(|name| container.volume_name(name)));
        }
        names.retain(|name| passes(filters, &Subject { name, ..Subject::default() }));
        let row = |name| json!({ "Name": name, "Driver": "local", "Scope": "local", "Labels": "" });
        let rows: Vec<_> = names.iter().map(row).collect();
        self.list(listing, [("VOLUME NAME", "Name"), ("DRIVER", "Driver")], &rows)
    }

    /// A column is a title and a field. `--quiet` keeps the first.
    fn list<const N: usize>(
        &self,
        listing: &Listing,
        columns: [(&str, &str); N],
        rows: &[Value],
    ) -> Result<()> {
        let cells =
            |row: &Value| columns.map(|(_, field)| row[field].as_str().unwrap_or_default().to_owned());
        match &listing.format {
            _ if listing.quiet => rows.iter().try_for_each(|row| output::line(&cells(row)[0])),
            Some(template) => rows.iter().try_for_each(|row| self.print(template, row)),
            None => output::table(columns.map(|(title, _)| title), rows.iter().map(cells)),
        }
    }

    fn print_all(&self, Format { format }: &Format, all: &[Value]) -> Result<()> {
        match format {
            Some(template) => all.iter().try_for_each(|one| self.print(template, one)),
            None => output::json(&all),
        }
    }

    fn print_or(&self, format: &Option<Template>, default: &str, data: &Value) -> Result<()> {
        self.print(&format.clone().map_or_else(|| default.parse(), Ok).map_err(Report::new)?, data)
    }

    fn print(&self, template: &Template, data: &Value) -> Result<()> {
        output::line(
            template.render(data).map_err(|why| unknown::report(&self.context.dirs, self.words, &why))?,
        )
    }
}

/// Like Docker, goes on after a name that fails. Gives the exit status.
fn each(names: &[String], mut act: impl FnMut(&str) -> Result<()>) -> u8 {
    let failures = names.iter().filter_map(|name| act(name).err()).inspect(output::error).count();
    u8::from(failures > 0)
}
