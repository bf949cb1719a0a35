//! Builds archives, valid or not, and images of them.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use super::{Reply, Request};

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn architecture() -> String {
    oci_spec::image::Arch::default().to_string()
}

/// Writes names as they are, where the `tar` crate's builder would refuse them.
#[derive(Default)]
pub struct Tar(Vec<u8>);

impl Tar {
    pub const MTIME: i64 = 1_000_000_000;

    pub fn entry(mut self, kind: EntryType, path: &str, data: &[u8], edit: impl FnOnce(&mut Header)) -> Self {
        let mut header = Header::new_ustar();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_mtime(Self::MTIME.cast_unsigned());
        header.set_size(data.len() as u64);
        edit(&mut header);
        header.set_cksum();
        self.0.extend([header.as_bytes(), data].concat());
        self.0.resize(self.0.len().next_multiple_of(512), 0);
        self
    }

    pub fn file(self, path: &str, data: &str) -> Self {
        self.entry(EntryType::Regular, path, data.as_bytes(), |_| {})
    }

    pub fn dir(self, path: &str, mode: u32) -> Self {
        self.entry(EntryType::Directory, path, b"", |header| header.set_mode(mode))
    }

    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.pax(&[("linkpath", target.as_bytes())]).entry(EntryType::Symlink, path, b"", |_| {})
    }

    pub fn link(self, path: &str, target: &str) -> Self {
        self.pax(&[("linkpath", target.as_bytes())]).entry(EntryType::Link, path, b"", |_| {})
    }

    pub fn pax(self, records: &[(&str, &[u8])]) -> Self {
        let mut data = Vec::new();
        for (key, value) in records {
            write!(data, "{:04} {key}=", key.len() + value.len() + 7).unwrap();
            data.extend([value, &b"\n"[..]].concat());
        }
        self.entry(EntryType::XHeader, "pax", &data, |_| {})
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.0.extend([0; 1024]);
        self.0
    }
}

/// A repository, by the last part of each URL.
#[derive(Clone, Default)]
pub struct Content(pub BTreeMap<String, Vec<u8>>);

impl Content {
    pub fn sample() -> Self {
        Self::of(&[Tar::default().file("hello", "world").finish()])
    }

    pub fn of(tars: &[Vec<u8>]) -> Self {
        let layers: Vec<_> = tars.iter().map(|tar| (gzip(tar), digest(tar))).collect();
        Self::build(&layers, |_| {})
    }

    /// An image tagged `latest`, from blobs and the diff ids claimed for them.
    pub fn build(layers: &[(Vec<u8>, String)], edit_config: impl FnOnce(&mut Value)) -> Self {
        let mut content = Self::default();
        let ids: Vec<_> = layers.iter().map(|(_, id)| id).collect();
        let rootfs = json!({"type": "layers", "diff_ids": ids});
        let mut config = json!({"os": "linux", "architecture": architecture(), "rootfs": rootfs});
        edit_config(&mut config);
        let config = content.add("config.v1+json", config.to_string().as_bytes());
        let layers: Vec<_> = layers.iter().map(|(blob, _)| content.add("layer.v1.tar+gzip", blob)).collect();
        content.tag(&json!({"schemaVersion": 2, "config": config, "layers": layers}));
        content
    }

    /// Gives the descriptor.
    pub fn add(&mut self, kind: &str, bytes: &[u8]) -> Value {
        self.0.insert(digest(bytes), bytes.to_vec());
        let kind = format!("application/vnd.oci.image.{kind}");
        json!({"mediaType": kind, "digest": digest(bytes), "size": bytes.len()})
    }

    pub fn tag(&mut self, manifest: &Value) {
        self.0.insert("latest".into(), manifest.to_string().into_bytes());
    }

    pub fn serve(&self, request: &Request) -> Reply {
        self.0.get(request.name()).map_or(Reply::status(404), |body| Reply::ok(body.clone()))
    }
}
