//! Podman's configuration in the engine. None of the host's is used.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{STORE, runtime};

/// The folder of the engine that has [`Programs::files`].
pub const DIR: &str = "/.lbox/engine";

/// A copy of the host's CA store in [`DIR`], which an image's Podman would otherwise lack.
pub const CA_FILE: &str = "ca.crt";

/// Podman and its helpers, by their paths in the engine. Versions must match, so none is left to `PATH`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Programs {
    pub podman: PathBuf,
    pub conmon: PathBuf,
    pub crun: PathBuf,
    /// The folders of netavark, aardvark-dns and catatonit.
    pub helpers: Vec<PathBuf>,
}

/// The user's settings for registries, which hold in the engine too.
#[derive(Debug, Clone, Copy)]
pub struct Registries<'a> {
    pub mirrors: &'a BTreeMap<String, Vec<String>>,
    pub plain_http: &'a [String],
}

impl Programs {
    /// The files for [`DIR`], by name.
    pub fn files(&self, registries: Registries<'_>) -> [(&'static str, String); 4] {
        [
            ("containers.conf", self.containers_conf()),
            ("storage.conf", storage_conf()),
            ("registries.conf", registries.conf()),
            ("programs.json", json!(self).to_string()),
        ]
    }

    pub(crate) fn load() -> std::io::Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(Path::new(DIR).join("programs.json"))?)?)
    }

    /// JSON's strings and lists are also TOML's.
    fn containers_conf(&self) -> String {
        let (conmon, helpers, shim) = (json!(self.conmon), json!(self.helpers), runtime::SHIM);
        format!(
            r#"[containers]
cgroups = "disabled"
keyring = false
label = false
apparmor_profile = "unconfined"
log_driver = "k8s-file"
netns = "bridge"
# Docker's, of which Podman leaves some out. The engine cannot make devices.
default_capabilities = [
  "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "NET_RAW",
  "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
]
default_sysctls = []
default_ulimits = []

[network]
network_backend = "netavark"
network_config_dir = "{STORE}/networks"

[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
image_copy_tmp_dir = "{STORE}/tmp"
lock_type = "file"
conmon_path = [{conmon}]
helper_binaries_dir = {helpers}
runtime = "crun"

[engine.runtimes]
crun = ["{shim}"]
"#
        )
    }
}

/// The variables of every process in the engine.
pub fn variables() -> BTreeMap<String, String> {
    let variables = [
        // In a user namespace, builds would otherwise look for pasta or slirp4netns.
        ("BUILDAH_ISOLATION", "oci".into()),
        ("CONTAINERS_CONF", format!("{DIR}/containers.conf")),
        ("CONTAINERS_STORAGE_CONF", format!("{DIR}/storage.conf")),
        ("CONTAINERS_REGISTRIES_CONF", format!("{DIR}/registries.conf")),
        ("DISABLE_HC_SYSTEMD", "true".into()),
        ("HOME", "/run/home".into()),
        ("SSL_CERT_FILE", format!("{DIR}/{CA_FILE}")),
        ("TMPDIR", format!("{STORE}/tmp")),
    ];
    variables.map(|(name, value)| (name.into(), value)).into()
}

/// Podman refuses to pull without a policy, and Docker has none.
pub const POLICY: (&str, &str) =
    ("/etc/containers/policy.json", r#"{"default": [{"type": "insecureAcceptAnything"}]}"#);

fn storage_conf() -> String {
    format!(
        "[storage]\ndriver = \"overlay\"\ngraphroot = \"{STORE}/storage\"\nrunroot = \"/run/containers/storage\"\n"
    )
}

impl Registries<'_> {
    fn conf(&self) -> String {
        // As under Docker, a registry on the box's own loopback needs no TLS.
        let mut plain: Vec<_> =
            self.plain_http.iter().map(String::as_str).chain(["localhost", "127.0.0.1"]).collect();
        plain.sort_unstable();
        plain.dedup();
        let entry = |table: &str, location: &str| {
            let host = location.split('/').next().unwrap_or(location);
            let is_plain =
                plain.contains(&host) || host.split(':').next().is_some_and(|name| plain.contains(&name));
            format!("\n[[{table}]]\nlocation = {}\ninsecure = {is_plain}\n", json!(location))
        };

        let mut text = String::from("unqualified-search-registries = [\"docker.io\"]\n");
        for (registry, mirrors) in self.mirrors {
            text += &entry("registry", registry);
            text.extend(mirrors.iter().map(|mirror| entry("registry.mirror", mirror)));
        }
        text.extend(
            plain
                .iter()
                .filter(|host| !self.mirrors.contains_key(**host))
                .map(|host| entry("registry", host)),
        );
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_registries_go_without_tls() {
        let mirrors =
            BTreeMap::from([("docker.io".into(), vec!["cache.test:5000/hub".into(), "a\"b.test".into()])]);
        let conf = Registries { mirrors: &mirrors, plain_http: &["cache.test".into()] }.conf();
        assert!(conf.contains("[[registry]]\nlocation = \"docker.io\"\ninsecure = false"), "{conf}");
        assert!(
            conf.contains("[[registry.mirror]]\nlocation = \"cache.test:5000/hub\"\ninsecure = true"),
            "{conf}"
        );
        assert!(conf.contains("location = \"a\\\"b.test\"\ninsecure = false"), "{conf}");
    }
}
