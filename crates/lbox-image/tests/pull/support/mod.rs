mod image;
mod registry;
mod server;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

pub use image::{Content, Tar, architecture, digest, gzip};
use lbox_base::{Report, Result};
use lbox_image::{BuiltStep, Config, Digest, Environment, Image, Progress, Registries, Source, Store};
pub use registry::{LOGIN, Registry};
pub use server::{Reply, Request, Server};

/// A home and a store of its own, under a name that trips careless code.
pub struct User {
    pub home: PathBuf,
    pub store: Store,
    pub registries: Registries,
    pub environment: Environment,
    pub events: Events,
    _dir: Option<tempfile::TempDir>,
}

impl User {
    pub fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("lbox é, a:b ").tempdir().unwrap();
        let user = Self::at(dir.path());
        Self { _dir: Some(dir), ..user }
    }

    pub fn at(home: &Path) -> Self {
        assert!(rustix::process::geteuid().is_root(), "these tests must run as root");
        Self {
            home: home.into(),
            store: Store::new(home.join("images")),
            registries: Registries::default(),
            environment: Environment { home: home.into(), etc: home.join("etc"), variables: [].into() },
            events: Events::default(),
            _dir: None,
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.environment.variables.insert(name.into(), value.into());
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn pull(&self, name: &str) -> Result<Image> {
        lbox_image::pull(&self.store, &self.source(name)?, &self.events)
    }

    pub fn source(&self, name: &str) -> Result<Source> {
        Source::prepare_in(&name.parse()?, &self.registries, self.environment.clone())
    }

    pub fn push(&self, image: &Image, name: &str) -> Result<Digest> {
        lbox_image::push(&self.store, image, &self.source(name)?, &self.events)
    }

    /// Commits a step of the scope `project`, with the files that a script makes.
    pub fn step(&self, key: &str, script: &str) -> BuiltStep {
        let builds = self.store.builds();
        let draft = builds.draft().unwrap();
        assert!(
            Command::new("sh").args(["-ec", script]).current_dir(&draft.changes).status().unwrap().success()
        );
        let layer = builds.commit(&draft, "project", key).unwrap().path;
        BuiltStep { key: key.into(), layer, text: format!("RUN {key}") }
    }

    pub fn add_built(&self, base: &[PathBuf], config: &Config, steps: &[BuiltStep]) -> Image {
        let layers: Vec<_> = base.iter().chain(steps.iter().map(|step| &step.layer)).cloned().collect();
        self.store.add_built(&layers, config, steps, None).unwrap()
    }

    /// Pulls an image of one layer, and gives that layer's folder.
    pub fn unpack(&self, tar: Tar) -> Result<PathBuf> {
        let server = Server::of(Content::of(&[tar.finish()]));
        Ok(self.pull(&server.image())?.layers.remove(0))
    }

    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.home.join("images/v1").join(folder)).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    /// Checks that a pull failed with this cause and a next step, and left nothing.
    #[track_caller]
    pub fn assert_failed<T: std::fmt::Debug>(&self, pulled: Result<T>, cause: &str) -> Report {
        let report = pulled.unwrap_err();
        assert!(report.message.contains(cause) && report.hint.is_some(), "{report:?}");
        for folder in ["scratch", "layers", "images"] {
            assert_eq!(self.names_in(folder), [""; 0], "{folder}");
        }
        report
    }
}

#[derive(Default)]
pub struct Events {
    lines: Mutex<Vec<String>>,
    pub bytes: Mutex<u64>,
}

impl Events {
    pub fn with(&self, text: &str) -> usize {
        self.lines.lock().unwrap().iter().filter(|line| line.contains(text)).count()
    }

    fn add(&self, line: String) {
        self.lines.lock().unwrap().push(line);
    }
}

impl Progress for Events {
    fn layer_started(&self, id: &str, total: u64) {
        self.add(format!("started {id} {total}"));
    }

    fn layer_advanced(&self, _id: &str, bytes: u64) {
        *self.bytes.lock().unwrap() += bytes;
    }

    fn layer_retrying(&self, id: &str, cause: &str) {
        self.add(format!("retrying {id}: {cause}"));
    }

    fn layer_finished(&self, id: &str) {
        self.add(format!("finished {id}"));
    }

    fn warning(&self, message: &str) {
        self.add(format!("warning: {message}"));
    }
}

pub fn xattr(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 64];
    rustix::fs::lgetxattr(path, name, &mut value).ok().map(|length| value[..length].to_vec())
}

/// Makes `command` run the current test again, as a child that [`pulled_as_child`].
pub fn as_child<'a>(command: &'a mut Command, user: &User, image: &str) -> &'a mut Command {
    let test = std::thread::current().name().unwrap().to_owned();
    command.args(["--exact", &test]).env("CHILD_HOME", &user.home).env("CHILD_IMAGE", image)
}

pub fn pulled_as_child() -> bool {
    let Some(home) = std::env::var_os("CHILD_HOME") else { return false };
    User::at(home.as_ref()).pull(&std::env::var("CHILD_IMAGE").unwrap()).unwrap();
    true
}
