//! A project on disk, and both ways to read it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use lbox_base::Result;
use lbox_compose::{Model, Reader};
use serde_json::Value;
use tempfile::TempDir;

const COMPOSE: &str = "/var/cache/lbox-dev/docker/bin/docker-compose";
const VARIABLES: [(&str, &str); 4] =
    [("HOME", "/home/someone"), ("SET", "from host"), ("EMPTY", ""), ("PORT", "8080")];

pub struct Project {
    pub files: Vec<PathBuf>,
    _scratch: Option<TempDir>,
}

impl Project {
    /// The files that `files` lists, one a line, or else `compose.yaml`.
    pub fn at(folder: &Path) -> Self {
        let names = fs::read_to_string(folder.join("files")).unwrap_or_else(|_| "compose.yaml".into());
        Self { files: names.lines().map(|name| folder.join(name)).collect(), _scratch: None }
    }

    pub fn of(text: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let file = scratch.path().join("compose.yaml");
        fs::write(&file, text).unwrap();
        Self { files: vec![file], _scratch: Some(scratch) }
    }

    pub fn load(&self) -> Result<Model> {
        lbox_compose::load(&self.files, self)
    }

    /// What Compose makes of it, with every profile on unless `services` are named.
    pub fn reference(&self, services: &[&str]) -> Result<Value, String> {
        assert!(Path::new(COMPOSE).exists(), "{COMPOSE} is missing: run scripts/test");
        let mut compose = Command::new(COMPOSE);
        compose.env_clear().envs(VARIABLES).current_dir("/");
        for file in &self.files {
            compose.arg("--file").arg(file);
        }
        if services.is_empty() {
            compose.args(["--profile", "*"]);
        }
        let output = compose.args(["config", "--format", "json"]).args(services).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        // It writes a file to be read again, and so doubles every `$`.
        Ok(serde_json::from_str(&String::from_utf8(output.stdout).unwrap().replace("$$", "$")).unwrap())
    }
}

impl Reader for Project {
    fn file(&self, path: &Path) -> Result<Option<String>> {
        Ok(fs::read_to_string(path).ok())
    }

    fn variable(&self, name: &str) -> Option<String> {
        VARIABLES.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
    }
}
