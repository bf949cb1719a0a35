//! Debian's docker-registry, over a changeable view of the images that `scripts/lib/images.sh` made.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::namespaces::mount_changeable;
use super::{Run, Running, cached};

/// Static busybox and no C library. The user `dev` has uid 1000, a home, and the group `staff`.
pub const BUSYBOX: &str = "localhost:5000/busybox";
/// [`BUSYBOX`] with musl's loader and Alpine's `os-release`.
pub const MUSL: &str = "localhost:5000/musl";
/// [`BUSYBOX`] with rsync and scp.
pub const COPIERS: &str = "localhost:5000/copiers";
/// Has bash, curl, git, ip, ping, keyctl, capsh, ps, ssh and python3. `vscode` has uid 1000 and sudo.
pub const DEBIAN: &str = "localhost:5000/debian";
/// [`DEBIAN`] with code-server where its official image has it.
pub const CODE_SERVER: &str = "localhost:5000/code-server";

#[derive(Debug)]
pub struct Registry {
    folder: PathBuf,
    server: Running,
}

impl Registry {
    pub const ADDRESS: &str = "localhost:5000";

    pub(super) fn start(world: &Path) -> Self {
        let folder = world.join("registry");
        mount_changeable(&cached("registry"), &folder, "/run/rig/registry".as_ref());
        Self { server: serve(&folder, json!({ "http": { "addr": "127.0.0.1:5000" } })), folder }
    }

    /// Serves the same images again, with another configuration: `http` (`addr`, `tls`) and `auth`.
    pub fn serve_also(&self, configuration: Value) -> Running {
        serve(&self.folder, configuration)
    }

    /// The access log: a line for each request so far.
    pub fn log(&self) -> String {
        self.server.stdout()
    }

    /// The file that is served for a digest. A test may spoil or delete it.
    pub fn blob_path(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.storage().join("blobs/sha256").join(&hex[..2]).join(hex).join("data")
    }

    pub fn blob_json(&self, digest: &str) -> Value {
        serde_json::from_slice(&fs::read(self.blob_path(digest)).unwrap()).unwrap()
    }

    /// The digest of the manifest that a reference's tag points to.
    #[track_caller]
    pub fn digest_of(&self, reference: &str) -> String {
        let (name, tag) = split(reference);
        let link = self.storage().join(format!("repositories/{name}/_manifests/tags/{tag}/current/link"));
        fs::read_to_string(link).expect("the registry has no such image: run scripts/test")
    }

    /// Stores a blob and returns its descriptor.
    pub fn store(&self, media_type: &str, content: &[u8]) -> Value {
        let digest = digest(content);
        write(&self.blob_path(&digest), content);
        json!({ "mediaType": media_type, "digest": digest, "size": content.len() })
    }

    /// Publishes a manifest or an index as `NAME` or `NAME:TAG`, and returns its descriptor.
    pub fn publish(&self, reference: &str, manifest: &Value) -> Value {
        let (name, tag) = split(reference);
        let link = |place: &str, descriptor: &Value| {
            let digest = descriptor["digest"].as_str().unwrap();
            let place = place.replace("DIGEST", &digest.replace(':', "/"));
            write(&self.storage().join(format!("repositories/{name}/{place}/link")), digest.as_bytes());
        };
        for blob in manifest["layers"].as_array().into_iter().flatten().chain(manifest.get("config")) {
            link("_layers/DIGEST", blob);
        }
        let descriptor = self.store(manifest["mediaType"].as_str().unwrap(), manifest.to_string().as_bytes());
        link("_manifests/revisions/DIGEST", &descriptor);
        link(&format!("_manifests/tags/{tag}/current"), &descriptor);
        descriptor
    }

    fn storage(&self) -> PathBuf {
        self.folder.join("docker/registry/v2")
    }
}

fn serve(folder: &Path, mut configuration: Value) -> Running {
    configuration["version"] = "0.1".into();
    configuration["storage"] = json!({ "filesystem": { "rootdirectory": folder } });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, configuration.to_string()).unwrap();
    let server = Run::new("docker-registry").arg("serve").arg(file.path()).spawn();
    server.expect("listening on");
    server
}

fn split(reference: &str) -> (&str, &str) {
    let name = reference.trim_start_matches(Registry::ADDRESS).trim_start_matches('/');
    name.split_once(':').unwrap_or((name, "latest"))
}

fn write(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub(super) fn digest(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}
