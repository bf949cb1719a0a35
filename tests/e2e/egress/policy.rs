//! The allowlist and denials, with real clients.

use std::io::{BufRead, BufReader, Write};

use super::*;

const LISTED: &str = "listed.example.org";
const OTHER: &str = "other.example.org";

fn was_looked_up(world: &World, name: &str) -> bool {
    world.dns.queries().iter().any(|asked| asked == name)
}

/// A web server that keeps its connections alive.
fn lasting_site(world: &World) -> Server {
    let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{GREETING}", GREETING.len());
    let serve = move |stream: std::net::TcpStream| {
        for line in BufReader::new(&stream).lines() {
            if line?.is_empty() {
                (&stream).write_all(reply.as_bytes())?;
            }
        }
        Ok(())
    };
    world.on_internet(|| Server::tcp((PUBLIC_ADDRESS, 80), serve))
}

/// Lets the user's key `id` in, which lies in the project.
fn ssh_server(world: &World, project: &Project) -> Running {
    project.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", "id"]).ok();
    let folder = project.path.display();
    let settings = format!(
        "ListenAddress {PUBLIC_ADDRESS}:2222\nPidFile none\nStrictModes no\n\
         HostKey {folder}/id\nAuthorizedKeysFile {folder}/id.pub\n"
    );
    project.write("sshd_config", settings);
    let sshd =
        world.on_internet(|| project.command("/usr/sbin/sshd").args(["-De", "-f", "sshd_config"]).spawn());
    sshd.expect("Server listening");
    sshd
}

#[test]
fn p12_curl_openssl_and_ssh_reach_only_the_listed_name_of_a_shared_address() {
    let world = World::new();
    world.dns.add(LISTED, PUBLIC_ADDRESS);
    world.dns.add(OTHER, PUBLIC_ADDRESS);
    let project = world.project("app", json!({ "image": DEBIAN, "remoteUser": "vscode" }));
    let (web, _tls) = (lasting_site(&world), TlsRegistry::start(&world, json!({})));
    let _sshd = ssh_server(&world, &project);
    project.lbox(["up", "--net", "allowlist"]).ok();
    project.lbox(["net", "allow", LISTED]).ok();

    let second_request =
        |host| project.sh(&format!("curl -s {LISTED} --next -s -H 'Host: {host}' {LISTED}")).ok();
    let tls =
        |name: &str| project.sh(&format!("openssl s_client -connect {LISTED}:443 {name} </dev/null 2>&1"));
    let ssh = |host: &str, command: &str| {
        project.sh(&format!("ssh -i id -p 2222 -o StrictHostKeyChecking=no tester@{host} '{command}'"))
    };
    let in_pieces =
        |host| format!("-servername {host} -max_send_frag 512 -alpn {}", ["padding"; 100].join(","));

    assert_eq!(second_request(LISTED).stdout, GREETING.repeat(2));
    second_request(OTHER).prints(GREETING).prints(&format!("refused {OTHER}:80"));
    assert_eq!(web.connections(), 2, "each pair of requests shares a connection");
    tls(&format!("-servername {LISTED}")).ok().prints("BEGIN CERTIFICATE");
    tls(&in_pieces(LISTED)).output().prints("no application protocol");
    for name in [&format!("-servername {OTHER}"), &in_pieces(OTHER), "-noservername"] {
        tls(name).fails().prints("access denied");
    }
    ssh(OTHER, "true").fails();
    assert!(was_looked_up(&world, LISTED) && !was_looked_up(&world, OTHER));

    project.lbox(["net", "allow", OTHER]).ok();
    assert_eq!(second_request(OTHER).stdout, GREETING.repeat(2));
    tls(&format!("-servername {OTHER}")).ok().prints("BEGIN CERTIFICATE");

    let session = ssh(LISTED, "echo logged in; cat").spawn();
    session.expect("logged in");
    project.lbox(["net", "deny", &format!("{PUBLIC_ADDRESS}:2222")]).ok();
    assert_eq!(session.wait().code, 255);
}

#[test]
fn socks_is_refused_in_pieces_and_with_its_request_behind_it() {
    let world = World::new();
    world.dns.add(LISTED, PUBLIC_ADDRESS);
    let echo = |stream: std::net::TcpStream| std::io::copy(&mut &stream, &mut &stream).map(drop);
    let _server = world.on_internet(|| Server::tcp((PUBLIC_ADDRESS, 1080), echo));
    let project = running(&world, "app", "allowlist");
    project.lbox(["net", "allow", LISTED]).ok();

    let passes = |first: &str, second: &str| {
        let send = format!("printf '{first}'; sleep 0.2; printf '{second}{OTHER}'; sleep 0.2");
        project.sh(&format!("({send}) | nc {LISTED} 1080")).output().stdout.contains(OTHER)
    };
    assert!(passes(r"\6", r"\1\0"));
    assert!(!passes(r"\5", r"\1\0") && !passes(r"\5\1\0\5\1\0\3", "") && !passes(r"\4", r"\1\0P"));
    project.lbox(["status"]).ok().prints("SOCKS");
}

#[test]
fn p9_the_allowlist_binds_builds_commands_and_nested_containers_and_survives_a_restart() {
    let world = World::new();
    let _site = sites(&world, &[LISTED, OTHER]);
    world.settings(&format!(
        "engine.docker_path = {}\nregistries.plain_http = ['registry.test:5000']\n\
         network = {{ mode = 'allowlist', allow_public = ['{LISTED}'], hosts = {{ 'registry.test' = '127.0.0.1' }} }}\n",
        json!(cached("docker"))
    ));
    let both = format!("(wget -qO- {LISTED}; wget -qO- {OTHER}; true) 2>&1");
    let project = world.project(
        "app",
        json!({
            "build": { "dockerfile": "Dockerfile" },
            "remoteUser": "dev",
            "postCreateCommand": format!("{both} | cat >created"),
        }),
    );
    project.write(".devcontainer/Dockerfile", format!("FROM {BUSYBOX}\nRUN {both} | cat >/built\n"));
    project.lbox(["up"]).ok();
    let nested = format!("docker run --rm registry.test:5000/busybox sh -c '{both}'");
    for script in ["cat /built", "cat created", &nested] {
        project.sh(script).ok().prints(GREETING).prints("403");
    }

    project.lbox(["stop"]).ok();
    project.lbox(["up"]).ok();
    assert_open(&project, LISTED);
    assert_closed(&project, OTHER);
    assert_closed(&project, PUBLIC_ADDRESS);
    assert!(!was_looked_up(&world, OTHER));

    project.lbox(["net", "allow", OTHER]).ok();
    project.sh(&nested).ok().prints(&GREETING.repeat(2));
}
