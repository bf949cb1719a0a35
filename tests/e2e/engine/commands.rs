//! What people do with Docker every day.

use super::{NESTED, Podman, script};
use crate::rig::{BUSYBOX, DEBIAN, Project, curl, json, wait_until};

with_both!(
    containers_run_and_publish_ports,
    images_build_and_compose_waits_for_health,
    a_failed_start_is_explained
);

const COMPOSE: &str = r#"
services:
  db:
    image: registry.test:5000/busybox
    command: sh -c 'sleep 1; echo from-db >/tmp/page; exec httpd -f -h /tmp'
    stop_signal: SIGKILL
    healthcheck: { test: "wget -qO- 127.0.0.1/page", interval: 1s, retries: 100 }
  app:
    build: .
    command: wget -qO- db/page
    depends_on: { db: { condition: service_healthy } }
"#;

fn containers_run_and_publish_ports(podman: Podman) {
    let world = podman.world();
    let project = world.project("app", json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    project.write("page", "from the workspace\n");
    project.lbox(["up"]).ok();

    script(&project, "docker pull $IMAGE; docker images").ok().prints(NESTED);
    let version = if podman == Podman::Debian { "server 4." } else { "server 5." };
    script(&project, "docker version --format 'server {{.Server.Version}}'").ok().prints(version);
    assert_eq!(script(&project, "docker run --rm -i $IMAGE sh").stdin("exit 7").output().code, 7);
    script(&project, "for _ in 1 2; do docker run --rm --name same $IMAGE ping -c1 127.0.0.1; done").ok();
    binds_mean_the_same(&project);
    u17_other_users_and_an_own_proc_work(&project);

    let serve =
        r#"docker run -d --name web -p 8080:80 -v "$PWD:/x" $IMAGE sh -c 'echo began; exec httpd -f -h /x'"#;
    script(&project, serve).ok();
    wait_until("the port", || {
        project.sh("curl -s localhost:8080/page").output().stdout == "from the workspace\n"
    });
    wait_until("the port on the host", || std::net::TcpStream::connect("127.0.0.1:8080").is_ok());
    assert_eq!(curl("http://127.0.0.1:8080/page", &[]).body, "from the workspace\n");
    assert_eq!(script(&project, "docker logs web; docker exec web ls /x").ok().stdout, "began\npage\n");
    let through_podman = "podman ps --format '{{.Names}}'; podman run --rm $IMAGE echo ran
        podman run -d --name nap $IMAGE sleep 999 >/dev/null; podman exec nap true; podman rm -f -t0 nap >/dev/null";
    assert_eq!(script(&project, through_podman).ok().stdout, "web\nran\n");

    let mut terminal = project.lbox(["exec", "--", "docker", "run", "--rm", "-it", NESTED, "sh"]).terminal();
    terminal.expect("/ # ").send("tty\r").expect("/dev/pts/0").send("exit 3\r");
    assert_eq!(terminal.wait(), 3);
    signals_reach_the_container(&project);
}

fn binds_mean_the_same(project: &Project<'_>) {
    let binds = r#"echo home >~/h; echo tmp >/tmp/t
        docker run --rm -u "$(id -u):$(id -g)" -v "$PWD:/x" -v ~/h:/h -v /tmp:/t $IMAGE sh -c 'cat /h /t/t >/x/both'"#;
    script(project, binds).ok();
    assert_eq!(project.read("both"), "home\ntmp\n");
    assert_eq!(project.owner_of("both"), project.owner_of("page"));
    let socket = r#"rm both
        docker run --rm -v /var/run/docker.sock:/s $IMAGE stat -c %F:%i /s; stat -L -c %F:%i /var/run/docker.sock"#;
    let output = script(project, socket).ok().prints("socket:").stdout;
    assert_eq!(output.lines().next(), output.lines().nth(1));
}

fn u17_other_users_and_an_own_proc_work(project: &Project<'_>) {
    let users = "for uid in 999 65534; do docker run --rm -u $uid:$uid $IMAGE sh -c 'touch /tmp/f; stat -c %u /tmp/f'; done
        docker run --rm --privileged $IMAGE sh -c 'mount -t proc proc /tmp && cat /tmp/1/comm >/dev/null && echo mounted'";
    assert_eq!(script(project, users).ok().stdout, "999\n65534\nmounted\n");
}

/// lbox's stand-in is between the caller and the real client.
fn signals_reach_the_container(project: &Project<'_>) {
    let signalled = r#"docker run --rm $IMAGE sh -c 'trap "exit 9" TERM; echo ready; sleep 999 & wait' >/tmp/out &
        until grep -q ready /tmp/out; do sleep 0.1; done; kill $!; wait $!"#;
    assert_eq!(script(project, signalled).output().code, 9);
    // The pipe closes only if the real client dies too.
    let killed = "{ docker run --rm -v /tmp:/t $IMAGE sh -c 'touch /t/up; sleep 999' &
        until [ -e /tmp/up ]; do sleep 0.1; done; kill -9 $!; } | cat";
    script(project, killed).ok();
}

fn images_build_and_compose_waits_for_health(podman: Podman) {
    let world = podman.world();
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.write(
        "Dockerfile",
        format!("FROM {NESTED}\nCOPY page /\nRUN wget -qO- registry.test:5000/v2/ && cat /page >/built\n"),
    );
    project.write("page", "copied\n");
    project.write("compose.yml", COMPOSE);
    project.lbox(["up"]).ok();

    script(&project, "docker build -t registry.test:5000/mine .; podman build -t localhost/theirs .").ok();
    let run = "for name in registry.test:5000/mine localhost/theirs; do docker run --rm --pull=never $name cat /built; done";
    assert_eq!(script(&project, run).ok().stdout, "copied\ncopied\n");
    script(&project, "docker compose up --build --exit-code-from app").ok().prints("from-db");
    assert_eq!(script(&project, "docker-compose down; docker ps -aq").ok().stdout, "");
}

fn a_failed_start_is_explained(podman: Podman) {
    let world = podman.world();
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up"]).ok();
    project.root_sh("mkdir -p /opt /var/tmp/a /run/a").ok();

    let missing = script(&project, "docker run --rm $IMAGE no-such-command").fails();
    missing.says("lbox: the container cannot start").says("no-such-command");
    for path in ["/etc", "/opt", "/missing", "/var/tmp/a", "/run/a", "/usr/bin"] {
        let run = format!("docker run --rm -v {path}:/x $IMAGE true");
        script(&project, &run)
            .fails()
            .says(&format!("the box's {path} cannot be shared"))
            .says("/workspaces/app");
    }
    script(&project, "docker run -d -v /etc:/x $IMAGE true").fails().says("cannot be shared");
    script(&project, "podman run --rm -v /etc:/x $IMAGE true").fails().says("cannot be shared");
    // An earlier failure is not blamed for this one.
    assert_eq!(script(&project, "docker run --rm $IMAGE false").fails().stderr, "");

    let log = project.lbox(["logs"]).ok().prints("no-such-command").prints("/etc cannot be shared").stdout;
    assert!(!log.contains("HTTP/1.1") && !log.contains("level=info") && !log.contains("INFO"), "{log}");
}
