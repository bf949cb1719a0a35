//! A private machine for each test, and what a test does there.
//!
//! ```ignore
//! let world = World::new();
//! let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
//! project.lbox(["up"]).ok();
//! assert_eq!(project.sh("id -un").ok().stdout, "dev\n");
//! ```
#![allow(dead_code, unused_imports, reason = "a toolbox, of which each test file takes a part")]

mod browser;
mod dns;
mod http;
mod image;
mod namespaces;
mod processes;
mod project;
mod registry;
mod run;
mod running;
mod servers;
mod terminal;
mod tls;
mod workbench;
mod world;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use browser::{Browser, key};
pub use dns::Dns;
pub use http::{Response, curl};
pub use image::{Image, Layer, Pushed};
pub use namespaces::{HOST_ADDRESS, NEIGHBOUR_ADDRESS, PUBLIC_ADDRESS, PUBLIC_ADDRESS_6};
pub use processes::Process;
pub use project::Project;
pub use registry::{BUSYBOX, CODE_SERVER, COPIERS, DEBIAN, MUSL, Registry};
pub use run::Run;
pub use running::{Output, Running};
pub use serde_json::json;
pub use servers::Server;
pub use terminal::Terminal;
pub use tls::TlsRegistry;
pub use workbench::Workbench;
pub use world::{User, World};

/// How long anything may take before it counts as hung. No test depends on being faster.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Something that `scripts/test` puts in its cache.
#[track_caller]
pub fn cached(name: &str) -> PathBuf {
    let path = Path::new("/var/cache/lbox-dev").join(name);
    assert!(path.exists(), "{} is missing: run scripts/test", path.display());
    path
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

fn target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// Polls until `probe` has a value.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(probe) else { panic!("gave up waiting for {what}") };
    value
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let value = probe();
        if value.is_some() || start.elapsed() > PATIENCE {
            return value;
        }
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(250)),
        );
    }
}
