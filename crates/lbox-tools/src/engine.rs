//! Podman with its helpers, and the clients that talk to it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::bundle::{Bundle, Program};
use crate::error::{Error, Result};
use crate::root::{Root, search_path};

pub const PODMAN_IMAGE: &str = "quay.io/podman/stable:latest";
pub const DOCKER_IMAGE: &str = "docker.io/library/docker:cli";

const SYSTEM_PREFIXES: [&str; 2] = ["/usr/local", "/usr"];
const HELPER_FOLDERS: [&str; 3] = ["libexec/podman", "lib/podman", "bin"];
const PLUGIN_FOLDERS: [&str; 3] = ["bin", "libexec/docker/cli-plugins", "lib/docker/cli-plugins"];

/// Where to look for programs: the host, or a mounted image.
#[derive(Debug)]
pub struct Shelf {
    root: Root,
    search_path: Vec<PathBuf>,
}

/// An installation of Podman. Its paths are as its own root filesystem has them.
#[derive(Debug, Clone, PartialEq)]
pub struct Podman {
    pub program: PathBuf,
    /// What it is installed in, unless that is under `/usr`.
    pub prefix: Option<PathBuf>,
    pub conmon: PathBuf,
    pub crun: PathBuf,
    pub helper_folders: Vec<PathBuf>,
    /// Optional helpers that it lacks.
    pub lacks: Vec<&'static str>,
}

impl Shelf {
    pub fn of_host(path_var: Option<&OsStr>) -> Self {
        Self { root: Root::host(), search_path: search_path(path_var) }
    }

    /// Nothing outside `root` is read.
    pub fn of_image(root: &Path) -> Self {
        Self {
            root: Root::at(root),
            search_path: SYSTEM_PREFIXES.map(|prefix| Path::new(prefix).join("bin")).into(),
        }
    }

    /// The program at `configured`, which may also be its prefix, else the first of this name on the path.
    pub fn program(&self, name: &str, configured: Option<&Path>) -> Result<Option<PathBuf>> {
        let Some(configured) = configured else {
            return Ok(self.first(self.search_path.iter().cloned(), name));
        };
        let found = self.binary(configured).or_else(|| self.first([configured.join("bin")], name));
        found.map(Some).ok_or_else(|| Error::NoSuchProgram(configured.into()))
    }

    pub fn podman(&self, program: PathBuf) -> Result<Podman> {
        let own = prefix_of(&program);
        let folders = || under(&own, &HELPER_FOLDERS);
        let needed =
            |helper| self.first(folders(), helper).ok_or(Error::NoHelper { podman: program.clone(), helper });
        let (conmon, crun, netavark) = (needed("conmon")?, needed("crun")?, needed("netavark")?);

        let (mut helpers, mut lacks) = (vec![netavark], Vec::new());
        for name in ["aardvark-dns", "catatonit"] {
            match self.first(folders(), name) {
                Some(helper) => helpers.push(helper),
                None => lacks.push(name),
            }
        }
        let mut helper_folders: Vec<_> =
            helpers.iter().filter_map(|helper| Some(helper.parent()?.to_owned())).collect();
        helper_folders.dedup();
        let prefix = Some(own.clone()).filter(|prefix| !prefix.starts_with("/usr"));
        Ok(Podman { program, prefix, conmon, crun, helper_folders, lacks })
    }

    /// Compose as it comes with this Docker client, else on the path.
    pub fn compose(&self, docker: Option<&Path>) -> Option<PathBuf> {
        let own = docker.map(prefix_of).unwrap_or_else(|| SYSTEM_PREFIXES[0].into());
        self.first(under(&own, &PLUGIN_FOLDERS).chain(self.search_path.iter().cloned()), "docker-compose")
    }

    /// A folder, to mount at `mount`, in which `name` runs `program` in any image.
    pub fn bundle(
        &self,
        name: &'static str,
        program: PathBuf,
        mount: String,
        cache_dir: &Path,
    ) -> Result<PathBuf> {
        let programs = vec![Program { name, path: program, arguments: Vec::new() }];
        let bundle =
            Bundle { mount, programs, plugins: Vec::new(), scripts: Vec::new(), witnesses: Vec::new() };
        bundle.get_or_make(&self.root, cache_dir)
    }

    fn first(&self, folders: impl IntoIterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
        folders.into_iter().find_map(|folder| self.binary(&folder.join(name)))
    }

    /// Scripts do not count: `docker` is often one that calls the host's Podman. Nor does snap's launcher.
    fn binary(&self, path: &Path) -> Option<PathBuf> {
        self.root.resolve(path).ok().filter(|real| self.root.is_binary(real) && !real.ends_with("snap"))
    }
}

fn prefix_of(program: &Path) -> PathBuf {
    program.ancestors().nth(2).unwrap_or(Path::new("/")).into()
}

/// These folders of a prefix, and then of the system's.
fn under(prefix: &Path, folders: &[&str]) -> impl Iterator<Item = PathBuf> {
    let prefixes = [prefix].into_iter().chain(SYSTEM_PREFIXES.map(Path::new));
    prefixes.flat_map(move |prefix| folders.iter().map(|folder| prefix.join(folder)))
}
