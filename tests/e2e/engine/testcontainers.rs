//! Python's Testcontainers library, with no setting but the name of its reaper's image.

use super::{NESTED, Podman};
use crate::rig::*;

const EXAMPLE: &str = r#"
import sys, time, urllib.request
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

serve = "sh -c 'trap exit TERM; echo served > /tmp/index.html; httpd -h /tmp; echo ready; sleep 1000 & wait'"
web = DockerContainer(sys.argv[1]).with_command(serve).with_exposed_ports(80)
containers = web.get_docker_client().client.containers
with web.waiting_for(LogMessageWaitStrategy("ready")):
    url = f"http://{web.get_container_host_ip()}:{web.get_exposed_port(80)}/"
    print(urllib.request.urlopen(url).read().decode(), end="")
    print(web.exec("echo executed").output.decode(), end="")
    print(len(containers.list(all=True)), "containers")
[reaper] = containers.list(all=True)
while b"org.testcontainers.session-id" not in reaper.logs():
    time.sleep(0.1)
"#;

/// Ryuk comes only as an image on a public registry. This stands in for it as far as the library can
/// tell: it wants the engine's socket, says that it has started, and listens on a published port.
const REAPER: &str = "test -S /var/run/docker.sock || exit; trap exit TERM
    sleep 1000 | nc -l -p 8080 & echo 'reaper Started!'; wait";

with_both!(the_ordinary_example_runs);

fn the_ordinary_example_runs(podman: Podman) {
    let world = podman.world();
    let _ = world.image(BUSYBOX).config("Cmd", json!(["sh", "-c", REAPER])).push("reaper");
    let library =
        format!("type=bind,source={},target=/opt/library,readonly", cached("testcontainers").display());
    let variables =
        json!({ "PYTHONPATH": "/opt/library", "RYUK_CONTAINER_IMAGE": "registry.test:5000/reaper" });
    let configuration =
        json!({ "image": DEBIAN, "remoteUser": "vscode", "mounts": [library], "containerEnv": variables });
    let project = world.project("app", configuration);
    project.lbox(["up", "--trust"]).ok();

    let output = project.lbox(["exec", "python3", "-c", EXAMPLE, NESTED]).ok();
    assert_eq!(output.stdout, "served\nexecuted\n2 containers\n");
}
