//! The world's registry again, on its internet and behind TLS.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{PUBLIC_ADDRESS, Run, Running, World};

/// Nobody trusts its CA, and DNS does not know its name, until a test says so.
#[derive(Debug)]
pub struct TlsRegistry {
    /// The CA's certificate, which every user can read.
    pub ca: PathBuf,
    _server: Running,
}

impl TlsRegistry {
    pub const NAME: &str = "registry.example.org";

    /// Listens on port 443 of [`PUBLIC_ADDRESS`]. `configuration` may hold `auth`.
    pub fn start(world: &World, mut configuration: Value) -> Self {
        let certify = |name: &str, options: &str| {
            let request = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
                 -keyout {name}.key -out {name}.crt {options}"
            );
            Run::new("openssl").args(request.split_whitespace()).dir(world.path()).ok();
            ["crt", "key"].map(|kind| world.path().join(format!("{name}.{kind}")))
        };
        let [ca, _] = certify("ca", "");
        let leaf = format!("-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{}", Self::NAME);
        let [certificate, key] = certify("leaf", &format!("-CA ca.crt -CAkey ca.key {leaf}"));
        configuration["http"] = json!({
            "addr": format!("{PUBLIC_ADDRESS}:443"),
            "tls": { "certificate": certificate, "key": key },
        });
        Self { ca, _server: world.on_internet(|| world.registry.serve_also(configuration)) }
    }
}
