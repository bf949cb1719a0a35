//! Finding Podman and its clients for a box: from the settings, else the host, else their makers' images.

use std::path::{Path, PathBuf};
use std::{env, fs};

use lbox_base::{Dirs, Report, Result};
use lbox_engine::client::Client;
use lbox_engine::config::{self, Programs};
use lbox_plan::EngineSettings;
use lbox_runtime::host::remedy::Package;
use lbox_supervisor::{ENGINE_PREFIX, EngineSource, Furnishing, Tool};
use lbox_tools::{DOCKER_IMAGE, PODMAN_IMAGE, Podman, Shelf};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::Context;
use crate::{images, output};

const IDLE_SECONDS: u32 = 300;
const CA_STORES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
const PODMAN: Package = Package(["podman crun netavark aardvark-dns", "podman", "podman crun"]);
const DOCKER: Package =
    Package(["docker.io docker-compose", "docker-cli docker-compose", "docker docker-compose"]);

/// One program, and the places that it may come from.
struct Wanted<'a> {
    name: &'static str,
    path: Option<&'a Path>,
    image: Option<&'a str>,
    official_image: &'static str,
    package: Package,
}

impl<'a> Wanted<'a> {
    fn podman(settings: &'a EngineSettings) -> Self {
        let (path, image) = (settings.path.as_deref(), settings.image.as_deref());
        Self { name: "podman", path, image, official_image: PODMAN_IMAGE, package: PODMAN }
    }

    fn docker(settings: &'a EngineSettings) -> Self {
        let (path, image) = (settings.docker_path.as_deref(), settings.docker_image.as_deref());
        Self { name: "docker", path, image, official_image: DOCKER_IMAGE, package: DOCKER }
    }

    fn host_shelf(&self, context: &Context) -> Result<Option<Shelf>> {
        let reach = context.reach();
        reach.refuse(self.path)?;
        let shelf = || Shelf::of_host(Some(&reach.search_path(&Client::ALL.map(Client::name))));
        Ok((self.image.is_none() || self.path.is_some()).then(shelf))
    }

    /// Tries `take` on the host and then on the image, whose layers come with the result.
    fn find<T: Serialize + DeserializeOwned>(
        &self,
        context: &Context,
        what: &str,
        take: impl Fn(&Shelf, Option<PathBuf>) -> Result<Option<T>>,
    ) -> Result<(T, Option<Vec<PathBuf>>)> {
        if let Some(shelf) = self.host_shelf(context)?
            && let Some(found) = take(&shelf, shelf.program(self.name, self.path)?)?
        {
            return Ok((found, None));
        }
        let reference = self.image.unwrap_or(self.official_image);
        let image = images::find_or_pull(context, &reference.parse()?).map_err(|report| Report {
            hint: Some(format!("on the host, {}", self.package.install())),
            ..report.during(format!("the host has no {what}"))
        })?;
        let found = images::look_into(context, &image, |root| {
            let shelf = Shelf::of_image(root);
            take(&shelf, shelf.program(self.name, None)?)
        })?;
        let missing = || {
            Report::new(format!("the image {reference} has no {what}"))
                .or_hint("name another under [engine] in config.toml")
        };
        Ok((found.ok_or_else(missing)?, Some(image.layers)))
    }
}

/// The host's Podman, unless there is none or the settings prefer an image's.
pub fn on_host(context: &Context, settings: &EngineSettings) -> Result<Option<Podman>> {
    let wanted = Wanted::podman(settings);
    let Some(shelf) = wanted.host_shelf(context)? else { return Ok(None) };
    Ok(shelf.program(wanted.name, wanted.path)?.map(|program| shelf.podman(program)).transpose()?)
}

pub fn source(context: &Context, project: &Path, settings: &EngineSettings) -> Result<EngineSource> {
    let take = |shelf: &Shelf, program: Option<PathBuf>| {
        Ok(program.map(|program| shelf.podman(program)).transpose()?.map(in_engine))
    };
    let _lease = context.lease()?;
    let ((programs, prefix), layers) = Wanted::podman(settings).find(context, "Podman", take)?;

    let registries = images::registries(context)?;
    let registries = config::Registries { mirrors: &registries.mirrors, plain_http: &registries.plain_http };
    let file = |(name, text): (&str, String)| Furnishing::File {
        path: format!("{}/{name}", config::DIR),
        content: text.into(),
    };
    let mut furnishings = Vec::from(programs.files(registries).map(file));
    // conda-forge's Podman reads these from its own prefix, whatever its variables say.
    for (path, target) in [
        ("registries.conf", format!("{}/registries.conf", config::DIR)),
        ("policy.json", config::POLICY.0.into()),
    ] {
        furnishings.push(Furnishing::Link { path: format!("{ENGINE_PREFIX}/etc/containers/{path}"), target });
    }
    // Podman 4 cleans up after a container without the variable that names this file.
    furnishings.push(Furnishing::Link {
        path: "/etc/containers/storage.conf".into(),
        target: format!("{}/storage.conf", config::DIR),
    });
    // Otherwise Fedora's Podman offers every container the distribution's subscriptions.
    furnishings.push(Furnishing::File { path: "/etc/containers/mounts.conf".into(), content: Vec::new() });
    // A registry may be a secret's host.
    let own = crate::secrets::own_certificate(&context.box_dir(project)).unwrap_or_default();
    furnishings.extend(ca_store(context).map(|text| file((config::CA_FILE, format!("{text}\n{own}")))));
    furnishings.push(Furnishing::Program { path: lbox_engine::runtime::SHIM.into() });
    Ok(EngineSource {
        layers,
        prefix,
        furnishings,
        idle_seconds: settings.idle_seconds.unwrap_or(IDLE_SECONDS),
    })
}

fn ca_store(context: &Context) -> Option<String> {
    let reach = context.reach();
    let stores = env::var_os("SSL_CERT_FILE").map(PathBuf::from).into_iter().chain(CA_STORES.map(Into::into));
    stores
        .filter(|store| !reach.includes(store) && store.is_file())
        .find_map(|store| fs::read_to_string(store).ok())
}

/// The box is shown this error, so it must not quote the file.
pub fn settings(context: &Context, project: &Path) -> Result<EngineSettings> {
    let unreadable =
        |_| Report::new("the user's config.toml has an error").or_hint("`lbox doctor` on the host shows it");
    Ok(context.settings(Some(project)).map_err(unreadable)?.engine)
}

/// A prefix of its own is mounted in a fixed place, since the box's home may cover the real one.
fn in_engine(podman: Podman) -> (Programs, Option<PathBuf>) {
    if podman.lacks.contains(&"aardvark-dns") {
        output::notice("this Podman has no aardvark-dns, so containers cannot find each other by name");
    }
    let moved =
        |path: &PathBuf| match podman.prefix.as_ref().and_then(|prefix| path.strip_prefix(prefix).ok()) {
            Some(rest) => Path::new(ENGINE_PREFIX).join(rest),
            None => path.clone(),
        };
    let helpers = podman.helper_folders.iter().map(moved).collect();
    let programs = Programs {
        podman: moved(&podman.program),
        conmon: moved(&podman.conmon),
        crun: moved(&podman.crun),
        helpers,
    };
    (programs, podman.prefix)
}

/// The real client, ready to be mounted in any box.
pub fn client(context: &Context, settings: &EngineSettings, client: Client) -> Result<Tool> {
    let cache = context.dirs.cache.join("tools");
    Dirs::create_private(&cache)?;
    let wanted = if client == Client::Podman { Wanted::podman(settings) } else { Wanted::docker(settings) };
    let (bundle, _) = wanted.find(context, client.name(), |shelf, program| {
        let program = if client == Client::Compose { shelf.compose(program.as_deref()) } else { program };
        Ok(program.map(|program| shelf.bundle(client.name(), program, client.mount(), &cache)).transpose()?)
    })?;
    Ok(Tool { name: client.name().into(), layers: vec![bundle], folder: "/".into() })
}
