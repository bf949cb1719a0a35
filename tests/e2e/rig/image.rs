//! Builds a test's own images.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tar::{EntryType, Header};

use super::Registry;
use super::registry::digest;

#[derive(Debug)]
#[must_use = "nothing is published until `push`"]
pub struct Image<'a> {
    registry: &'a Registry,
    manifest: Value,
    config: Value,
}

#[derive(Debug)]
pub struct Pushed {
    /// Such as `localhost:5000/NAME`.
    pub reference: String,
    pub digest: String,
    /// The layers' digests, lowest first.
    pub layers: Vec<String>,
    /// For an index.
    pub descriptor: Value,
}

impl<'a> Image<'a> {
    pub(super) fn based_on(registry: &'a Registry, base: &str) -> Self {
        let manifest = registry.blob_json(&registry.digest_of(base));
        let config = registry.blob_json(manifest["config"]["digest"].as_str().unwrap());
        Self { registry, manifest, config }
    }

    pub fn layer(self, layer: Layer) -> Self {
        let archive = layer.into_tar();
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&archive).unwrap();
        self.raw_layer("application/vnd.oci.image.layer.v1.tar+gzip", &gzip.finish().unwrap(), &archive)
    }

    /// Adds `blob` as it is, claiming that it inflates to `archive`.
    pub fn raw_layer(mut self, media_type: &str, blob: &[u8], archive: &[u8]) -> Self {
        self.manifest["layers"].as_array_mut().unwrap().push(self.registry.store(media_type, blob));
        self.config["rootfs"]["diff_ids"].as_array_mut().unwrap().push(digest(archive).into());
        // Podman builds only on an image that has an entry for each layer.
        self.config["history"].as_array_mut().unwrap().push(json!({ "created": "1970-01-01T00:00:00Z" }));
        self
    }

    /// Sets `User`, `Env`, `Entrypoint` or another of the container's settings.
    pub fn config(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config["config"][key] = value.into();
        self
    }

    pub fn label(mut self, name: &str, value: impl ToString) -> Self {
        self.config["config"]["Labels"][name] = value.to_string().into();
        self
    }

    pub fn architecture(mut self, architecture: &str) -> Self {
        self.config["architecture"] = architecture.into();
        self
    }

    /// Publishes it as `NAME` or `NAME:TAG`.
    pub fn push(mut self, name: &str) -> Pushed {
        let config = self.config.to_string();
        self.manifest["config"] =
            self.registry.store("application/vnd.oci.image.config.v1+json", config.as_bytes());
        let mut descriptor = self.registry.publish(name, &self.manifest);
        descriptor["platform"] = json!({ "os": "linux", "architecture": self.config["architecture"] });
        let digest_of = |descriptor: &Value| descriptor["digest"].as_str().unwrap().to_owned();
        Pushed {
            reference: format!("{}/{name}", Registry::ADDRESS),
            digest: digest_of(&descriptor),
            layers: self.manifest["layers"].as_array().unwrap().iter().map(digest_of).collect(),
            descriptor,
        }
    }
}

/// A tar archive. Names are written as given, so `..` and absolute ones can be tested; each has 100 bytes.
#[derive(Debug, Default)]
#[must_use]
pub struct Layer {
    entries: Vec<(Header, Vec<u8>)>,
}

impl Layer {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn file(self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.entry(EntryType::Regular, name, "", content.into()).mode(0o644)
    }

    pub fn folder(self, name: &str) -> Self {
        self.entry(EntryType::Directory, name, "", Vec::new())
    }

    pub fn symlink(self, name: &str, target: &str) -> Self {
        self.entry(EntryType::Symlink, name, target, Vec::new())
    }

    pub fn hard_link(self, name: &str, target: &str) -> Self {
        self.entry(EntryType::Link, name, target, Vec::new())
    }

    /// A PAX record, such as `SCHILY.xattr.security.capability` or `path`, for the next entry.
    pub fn pax(self, key: &str, value: impl AsRef<[u8]>) -> Self {
        let rest = [b" ", key.as_bytes(), b"=", value.as_ref(), b"\n"].concat();
        let length = (rest.len()..).find(|length| length.to_string().len() + rest.len() == *length).unwrap();
        self.entry(EntryType::XHeader, "pax", "", [length.to_string().into_bytes(), rest].concat())
    }

    /// Any entry. It is root's, with mode 755.
    pub fn entry(mut self, kind: EntryType, name: &str, target: &str, content: Vec<u8>) -> Self {
        let mut header = Header::new_ustar();
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_mtime(0);
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        self.entries.push((header, content));
        self.mode(0o755).owner(0, 0)
    }

    /// Changes the last entry.
    pub fn mode(mut self, mode: u32) -> Self {
        self.last().set_mode(mode);
        self
    }

    /// Changes the last entry.
    pub fn owner(mut self, uid: u32, gid: u32) -> Self {
        self.last().set_uid(uid.into());
        self.last().set_gid(gid.into());
        self
    }

    pub fn into_tar(self) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (mut header, content) in self.entries {
            header.set_cksum();
            archive.append(&header, content.as_slice()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    fn last(&mut self) -> &mut Header {
        &mut self.entries.last_mut().unwrap().0
    }
}
