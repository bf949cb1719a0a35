//! A home, a project and lbox's folders, all in a scratch directory.

use std::fs;
use std::path::{Path, PathBuf};

use lbox_base::{Dirs, Result};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use crate::{ConfigFile, Decisions, Env, Host, Project, Settings};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub struct World {
    root: TempDir,
    /// `home/project`.
    pub folder: PathBuf,
    pub host: Host,
}

impl World {
    pub fn new() -> Self {
        let root = TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
        let home = root.path().join("home");
        let folder = home.join("project");
        fs::create_dir_all(&folder).unwrap();
        let dirs = Dirs::new(&home, |_| None);
        let host = Host {
            home,
            user: "dev".into(),
            dirs,
            env: Env::new(),
            settings: Settings::default(),
            secrets: Default::default(),
            box_places: |_| Vec::new(),
            is_public_rule: |rule| Ok(rule.ends_with(".org")),
        };
        Self { root, folder, host }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn project(&self, text: &str) -> Project {
        let config = ConfigFile { path: self.folder.join(".devcontainer.json"), text: text.into() };
        Project { config: Some(config), ..Project::bare(self.folder.clone()) }
    }

    pub fn decisions(&self) -> Decisions {
        Decisions::load(&self.host.dirs, &self.folder).unwrap()
    }

    pub fn write_settings(&self, text: &str) -> PathBuf {
        self.write("home/.config/lbox/config.toml", text)
    }

    pub fn settings(&self, project: Option<&Path>) -> Result<Settings> {
        Settings::load(&self.host.dirs, &self.host.home, project)
    }
}
