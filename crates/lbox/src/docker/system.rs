//! What the shim says about itself, in Docker's shapes.

use serde_json::{Value, json};

pub const CONTEXT: &str = "default";
/// Callers compare these with the oldest Docker that they support.
const VERSION: &str = "27.5.1";
const API_VERSION: &str = "1.47";
const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");
/// No socket stands behind the shim.
const ENDPOINT: &str = "lbox://";

pub const VERSION_TEXT: &str = "Client:\n Version: {{.Client.Version}}\n API version: {{.Client.APIVersion}}\n\n\
    Server: {{.Server.Platform.Name}}\n Version: {{.Server.Version}}\n API version: {{.Server.APIVersion}}";
pub const INFO_TEXT: &str = "Server:\n Containers: {{.Containers}}\n  Running: {{.ContainersRunning}}\n  \
    Stopped: {{.ContainersStopped}}\n Images: {{.Images}}\n Server Version: {{.ServerVersion}}\n \
    Operating System: {{.OperatingSystem}}";

pub fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

pub fn version_line() -> String {
    format!("Docker version {VERSION}, build lbox-{OWN_VERSION}")
}

pub fn version() -> Value {
    let side = json!({
        "Platform": { "Name": format!("lbox {OWN_VERSION}") },
        "Version": VERSION,
        "ApiVersion": API_VERSION,
        "Os": "linux",
        "Arch": architecture(),
    });
    let mut both = json!({ "Client": side, "Server": side });
    both["Client"]["Context"] = json!(CONTEXT);
    both["Server"]["Components"] = json!([{ "Name": "Engine", "Version": VERSION }]);
    both
}

pub fn info(running: usize, stopped: usize, images: usize) -> Value {
    json!({
        "Containers": running + stopped,
        "ContainersRunning": running,
        "ContainersPaused": 0,
        "ContainersStopped": stopped,
        "Images": images,
        "ServerVersion": VERSION,
        "OperatingSystem": format!("lbox {OWN_VERSION}"),
        "OSType": "linux",
        "Architecture": std::env::consts::ARCH,
        "Runtimes": {},
        "SecurityOptions": ["name=seccomp", "name=rootless"],
    })
}

pub fn context_summary() -> Value {
    json!({ "Name": CONTEXT, "Current": true, "Description": "lbox", "DockerEndpoint": ENDPOINT, "Error": "" })
}

pub fn context() -> Value {
    json!({ "Name": CONTEXT, "Metadata": {}, "Endpoints": { "docker": { "Host": ENDPOINT } } })
}
