//! What a pushed image holds, read from the registry without any of lbox's code.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path};

use flate2::read::MultiGzDecoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::EntryType;

use crate::rig::Registry;

/// A description for each file, by its absolute path, and for each setting, by its name.
#[derive(Debug, Clone, Default)]
pub struct Snapshot(BTreeMap<String, String>);

#[derive(Debug, Clone)]
struct File {
    description: String,
    /// Shared by hard links.
    inode: (usize, usize),
}

impl Snapshot {
    pub fn of(registry: &Registry, reference: &str) -> Self {
        let digest = |descriptor: &Value| descriptor["digest"].as_str().unwrap().to_owned();
        let manifest = registry.blob_json(&registry.digest_of(reference));
        let mut files = BTreeMap::new();
        for (number, layer) in manifest["layers"].as_array().unwrap().iter().enumerate() {
            let blob = std::fs::File::open(registry.blob_path(&digest(layer))).unwrap();
            apply(&mut files, number, MultiGzDecoder::new(blob));
        }
        let mut snapshot = Self::default();
        snapshot.add_settings(&registry.blob_json(&digest(&manifest["config"])));
        let mut first_names = BTreeMap::new();
        for (path, File { mut description, inode }) in files {
            if let Some(first) = first_names.get(&inode) {
                description += &format!(", the same file as {first}");
            }
            first_names.entry(inode).or_insert_with(|| path.clone());
            snapshot.0.insert(path, description);
        }
        snapshot
    }

    fn add_settings(&mut self, image: &Value) {
        let top = ["architecture", "os", "author"].map(|name| (name, &image[name]));
        let inner = image["config"].as_object().unwrap().iter().map(|(name, value)| (name.as_str(), value));
        for (name, value) in inner.chain(top) {
            match (name, value) {
                // Of the container that an image was made in, and of no effect.
                ("Hostname" | "Image" | "ArgsEscaped", _) => {}
                (_, Value::Object(entries)) => {
                    self.0.extend(
                        entries.iter().map(|(key, value)| (format!("{name}.{key}"), value.to_string())),
                    );
                }
                ("Env", Value::Array(variables)) => {
                    let pairs = variables.iter().map(|pair| pair.as_str().unwrap().split_once('=').unwrap());
                    self.0.extend(pairs.map(|(key, value)| (format!("Env.{key}"), json!(value).to_string())));
                }
                _ if [json!(null), json!(false), json!(""), json!([])].contains(value) => {}
                _ => drop(self.0.insert(name.into(), value.to_string())),
            }
        }
        // Only lbox reads a devcontainer.json.
        self.0.remove("Labels.devcontainer.metadata");
    }

    /// The paths and settings that differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let keys = self.0.keys().chain(other.0.keys());
        keys.filter(|key| self.0.get(*key) != other.0.get(*key)).map(String::as_str).collect()
    }

    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or(ABSENT, String::as_str)
    }

    pub fn set(&mut self, key: &str, description: &str) {
        match description {
            ABSENT => self.0.remove(key),
            _ => self.0.insert(key.into(), description.into()),
        };
    }
}

pub const ABSENT: &str = "absent";

/// Lays a layer over `files`, as the OCI image specification says.
fn apply(files: &mut BTreeMap<String, File>, layer: usize, archive: impl Read) {
    let remove_below = |files: &mut BTreeMap<String, File>, folder: &str| {
        let prefix = format!("{folder}/");
        files.retain(|path, file| file.inode.0 == layer || !path.starts_with(&prefix));
    };
    for (index, entry) in tar::Archive::new(archive).entries().unwrap().enumerate() {
        let mut entry = entry.unwrap();
        let path = absolute(&entry.path().unwrap());
        let Some((folder, name)) = path.rsplit_once('/') else { continue };
        if name == ".wh..wh..opq" {
            remove_below(files, folder);
        } else if let Some(hidden) = name.strip_prefix(".wh.") {
            files.remove(&format!("{folder}/{hidden}"));
            remove_below(files, &format!("{folder}/{hidden}"));
        } else if entry.header().entry_type().is_hard_link() {
            files.insert(path, files[&absolute(&entry.link_name().unwrap().unwrap())].clone());
        } else {
            if !entry.header().entry_type().is_dir() {
                remove_below(files, &path);
            }
            files.insert(path, File { description: describe(&mut entry), inode: (layer, index) });
        }
    }
}

/// The root is the empty string.
fn absolute(path: &Path) -> String {
    let names = path.components().filter(|step| matches!(step, Component::Normal(_)));
    names.map(|name| format!("/{}", name.as_os_str().display())).collect()
}

fn describe(entry: &mut tar::Entry<'_, impl Read>) -> String {
    let header = entry.header();
    let owner = format!("{}:{}", header.uid().unwrap(), header.gid().unwrap());
    let access = format!("{:o} {owner}", header.mode().unwrap() & 0o7777);
    match header.entry_type() {
        EntryType::Directory => format!("folder {access}"),
        EntryType::Symlink => format!("link {owner} to {}", entry.link_name().unwrap().unwrap().display()),
        EntryType::Regular => {
            let mut content = Vec::new();
            entry.read_to_end(&mut content).unwrap();
            match str::from_utf8(&content) {
                Ok(text) if text.len() < 500 => format!("file {access} {text:?}"),
                _ => format!("file {access} sha256:{}", hex::encode(Sha256::digest(&content))),
            }
        }
        kind => format!("{kind:?} {access}"),
    }
}
