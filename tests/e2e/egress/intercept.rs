//! Real clients and servers on both sides of a secret.

use std::fs;

use crate::rig::*;

const VALUE: &str = "tok-5Zq8/real+value-0123456789";
const MASKED: &str = "Bearer ******************************";
const CURL: &str = r#"curl -sS -H "Authorization: Bearer $TOKEN""#;

/// `api.example.org` and `other.example.org` share an address, and a certificate from the CA in `ca.crt`.
fn start_api(world: &World) -> Running {
    let names =
        "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:api.example.org,DNS:other.example.org";
    for (name, options) in [
        ("ca", String::new()),
        ("server", format!("{names} -CA ca.crt -CAkey ca.key")),
        ("stranger", names.into()),
    ] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {options}"
        );
        Run::new("openssl").args(request.split_whitespace()).dir(world.path()).ok();
    }
    Run::new("git").args(["init", "--bare", "-b", "main", "git"]).dir(world.path()).ok();
    fs::write(world.path().join("server.js"), include_str!("intercept/server.js")).unwrap();
    for name in ["api.example.org", "other.example.org", "unproven.example.org"] {
        world.dns.add(name, PUBLIC_ADDRESS);
    }
    let node = Run::new(cached("code-server/bin/node")).arg("server.js").dir(world.path());
    let api = world.on_internet(|| node.env("ADDRESS", PUBLIC_ADDRESS).env("VALUE", VALUE).spawn());
    api.expect("listening");
    api
}

/// A running box with the secret `TOKEN`.
fn start_box<'a>(world: &'a World, image: &str) -> Project<'a> {
    let project = world.project("app", json!({ "image": image, "remoteUser": "vscode" }));
    let hosts = ["api.example.org", "api.example.org:8443", "api.example.org:9443", "unproven.example.org"];
    project
        .lbox(["secret", "add", "TOKEN"])
        .args(hosts.map(|host| format!("--host={host}")))
        .stdin(VALUE)
        .ok();
    project.lbox(["up"]).env("SSL_CERT_FILE", world.path().join("ca.crt")).ok();
    project
}

/// The credentials that came with the latest request for `path`.
#[track_caller]
fn told(api: &Running, path: &str) -> String {
    let find =
        || Some(api.stdout().lines().rev().find_map(|line| line.strip_prefix(&format!("{path} ")))?.into());
    wait_for(path, find)
}

#[test]
fn a_value_reaches_only_its_own_hosts_and_never_comes_back() {
    let world = World::new();
    let api = start_api(&world);
    let project = start_box(&world, DEBIAN);
    let curl = |arguments: &str| project.sh(&format!("{CURL} {arguments}"));
    let placeholder = format!("Bearer {}", project.sh("printf %s $TOKEN").ok().stdout);

    // The server on port 8443 speaks no HTTP/2.
    for (option, port, version) in
        [("--http1.1", 443, "1.1"), ("--http2", 443, "2"), ("--http2", 8443, "1.1")]
    {
        let (path, site) =
            (format!("/echo?{port}{option}"), format!("{option} https://api.example.org:{port}"));
        let reply = curl(&format!("-i '{option}' 'https://api.example.org:{port}{path}'")).ok();
        reply
            .prints(&format!("HTTP/{version} 200"))
            .prints(&format!("x-told: {MASKED}\r"))
            .prints(&format!("\n{MASKED}\n"));
        assert_eq!(told(&api, &path), format!("Bearer {VALUE}"));
        let plain = curl(&format!("--compressed {site}/gzip --range 8-20 {site}/range")).ok();
        assert_eq!(plain.stdout, format!("{MASKED}\n{MASKED}\n"));
        let refused = curl(&format!("{site}/brotli {site}/partial")).ok();
        assert_eq!(refused.stdout.matches("a secret could not be masked").count(), 2, "{refused}");
        curl(&format!("{site}/broken")).fails();
        curl(&format!("-H 'Host: other.example.org' {site}/echo?astray")).ok().prints("must name that host");
    }
    let basic = project.sh("curl -sS -u me:$TOKEN https://api.example.org/echo").ok();
    assert_eq!(basic.stdout, format!("Basic bWU6{}\n", "*".repeat(40)));

    // The same server, reached in any other way, gets the placeholder.
    for url in [
        "https://other.example.org/echo",
        "https://api.example.org:444/echo",
        "http://api.example.org/echo",
        "--location-trusted https://api.example.org/away",
        "-H 'Host: api.example.org' https://other.example.org/echo",
    ] {
        assert_eq!(curl(url).ok().stdout.trim(), placeholder, "{url}");
    }
    let issuer = |host: &str| curl(&format!("-v https://{host}.example.org/echo")).ok();
    issuer("api").says("issuer: CN=lbox box CA");
    issuer("other").says("issuer: CN=ca");
    for site in ["api.example.org:9443", "unproven.example.org:443"] {
        let reply = curl(&format!("-ik https://{site}/echo?astray")).ok();
        reply.prints(" 502").prints(&format!("the certificate of {site} is not trusted"));
    }
    assert!(!api.stdout().contains("astray"), "{}", api.stdout());

    let record = project.lbox(["audit"]).ok().prints("sent TOKEN to api.example.org:8443");
    assert!(!record.stdout.contains(VALUE));
}

#[test]
fn streams_uploads_git_and_websockets_work_through_a_secret() {
    let world = World::new();
    let api = start_api(&world);
    let project = start_box(&world, CODE_SERVER);

    project.write("client.js", include_str!("intercept/client.js"));
    let node = project.sh("/usr/lib/code-server/lib/node client.js").ok();
    assert_eq!(node.stdout, format!("data: one, data: {MASKED}\nping 7 {MASKED}\n421\n{MASKED}\nbye\n"));
    for path in ["/events", "/duplex", "/socket"] {
        assert_eq!(told(&api, path), format!("Bearer {VALUE}"));
    }

    let python = "import os, urllib.request as web\n\
        headers = {'Authorization': 'Bearer ' + os.environ['TOKEN']}\n\
        print(web.urlopen(web.Request('https://api.example.org/echo', headers=headers)).read().decode())";
    project.sh("python3").stdin(python).ok().prints(MASKED);

    let sum = project.sh("head -c 8M /dev/urandom | tee /tmp/large | sha256sum").ok().stdout;
    for option in ["--http1.1", "--http2"] {
        let upload = format!("{CURL} {option} -T /tmp/large https://api.example.org/upload");
        assert_eq!(project.sh(&upload).ok().stdout, sum);
    }
    // Over HTTP/2, git 2.39 can hang on a push that outgrows its buffer, with or without a secret.
    let git = "cd /tmp && url=https://me:$TOKEN@api.example.org/git && git init -b main one && cd one && \
        head -c 2M ../large >file && git add file && git -c user.name=me -c user.email=me@example.org commit -m one && \
        git -c http.postBuffer=8m push $url main && git clone $url ../two && cmp file ../two/file";
    project.sh(git).ok();
    project.sh("git ls-remote https://me:$TOKEN@other.example.org/git").fails().says("Authentication failed");
}
