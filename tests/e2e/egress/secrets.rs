//! `lbox secret`, and the box's side of a secret: its placeholder and its certificates.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::rig::*;

const TOKEN: &str = "tok-4f1c9a77e0b25d63";
const BUNDLE: &str = "/.lbox/ca/bundle.pem";
const CURL: &str = r#"curl -sS -H "Authorization: Bearer $API_TOKEN" https://api.example.org"#;
const PYTHON: &str = r#"python3 -c 'import os, urllib.request as web
asked = web.Request("https://api.example.org/me", headers={"Authorization": "Bearer " + os.environ["API_TOKEN"]})
print(web.urlopen(asked).read().decode())'"#;
const REQUESTS: &str = r#"/usr/bin/python3 -c 'import os, requests
print(requests.get("https://api.example.org/me", auth=("me", os.environ["API_TOKEN"])).text)'"#;
const NODE: &str = r#"node -e 'const headers = { Authorization: "Bearer " + process.env.API_TOKEN };
fetch("https://api.example.org/me", { headers }).then((reply) => reply.text()).then(console.log)'"#;
const GIT: &str = r#"git ls-remote "https://me:$API_TOKEN@api.example.org/repo""#;

/// Serves `api.example.org` and `other.example.org`, vouched for by a company's CA on the host.
fn api(world: &World) -> Running {
    let certify = |name: &str, options: &str| {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {options}"
        );
        Run::new("openssl").args(request.split_whitespace()).dir(world.path()).ok();
    };
    certify("company", "-addext keyUsage=keyCertSign");
    let names = "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:*.example.org";
    certify("api", &format!("-CA company.crt -CAkey company.key {names}"));
    fs::create_dir_all("/etc/pki/ca-trust/source/anchors").unwrap();
    fs::copy(world.path().join("company.crt"), "/etc/pki/ca-trust/source/anchors/company.crt").unwrap();

    world.dns.add("api.example.org", PUBLIC_ADDRESS);
    world.dns.add("other.example.org", PUBLIC_ADDRESS);
    let arguments = ["-c", include_str!("secrets_api.py"), PUBLIC_ADDRESS, "api.crt", "api.key", TOKEN];
    let server = world.on_internet(|| Run::new("python3").args(arguments).dir(world.path()).spawn());
    server.expect("listening");
    server
}

fn add(project: &Project, name: &str) -> Run {
    project.lbox(["secret", "add", name, "--host", "api.example.org"])
}

fn placeholder(project: &Project) -> String {
    project.lbox(["secret", "ls", "--json"]).ok().json()[0]["placeholder"].as_str().unwrap().into()
}

/// All that the box has been given or has written, and all that lbox says about it.
fn everything_shown(project: &Project) -> String {
    let in_box = "env; sudo sh -c 'cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; \
        find /.lbox /etc /home /root /run /tmp /workspaces /usr/local -type f -size -1000k -exec cat {} +' \
        | tr -cd '[:print:]'";
    let name = project.lbox(["up", "--json"]).ok().json()["name"].as_str().unwrap().to_owned();
    let on_host = ["config", "logs", "audit --json", "secret ls --json", &format!("docker inspect {name}")];
    let runs = on_host.map(|line| project.lbox(line.split(' '))).into_iter().chain([project.sh(in_box)]);
    runs.map(Run::ok).map(|output| output.stdout + &output.stderr).collect()
}

#[test]
fn p13_clients_authenticate_with_a_token_that_the_box_never_holds() {
    let world = World::new();
    let _api = api(&world);
    let project = world.project(
        "app",
        json!({
            "image": DEBIAN,
            "remoteUser": "vscode",
            "containerEnv": { "ALIAS": "${localEnv:API_TOKEN}" },
            "secrets": { "API_TOKEN": {}, "WISHED": {} },
            "postCreateCommand": format!("{CURL}/me >greeting; env >variables"),
        }),
    );
    add(&project, "API_TOKEN").stdin(format!("{TOKEN}\n")).ok();
    let placeholder = placeholder(&project);
    // There is no grant to ask for, and the secret's host needs no rule.
    project.lbox(["up", "--net", "allowlist"]).env("API_TOKEN", TOKEN).ok().says("lbox secret add WISHED");
    assert_eq!(project.read("greeting"), "welcome\n");
    assert_eq!(project.sh("echo $API_TOKEN $ALIAS").ok().stdout, format!("{placeholder} {placeholder}\n"));
    for client in [PYTHON, GIT, &format!("sudo {CURL}/me"), &format!("sudo {GIT}")] {
        project.sh(client).ok().prints("welcome");
    }
    project.lbox(["audit", "--kind", "secret"]).ok().prints("sent API_TOKEN to api.example.org:443");
    let echoed = project.sh(&format!("{CURL}/echo | tee echoed")).ok().prints("Bearer ");
    assert!(!echoed.stdout.contains(TOKEN));

    project.lbox(["net", "allow", "other.example.org"]).ok();
    project.sh(&format!("{}/echo", CURL.replace("//api", "//other"))).ok().prints(&placeholder);
    let shown = everything_shown(&project);
    assert!(shown.contains(&placeholder) && !shown.contains(TOKEN) && !shown.contains("PRIVATE KEY"));

    project.lbox(["secret", "rm", "API_TOKEN"]).ok();
    project.lbox(["net", "allow", "api.example.org"]).ok();
    assert_eq!(project.sh("echo $API_TOKEN$ALIAS").ok().stdout, "\n");
    project.sh(&format!("API_TOKEN={placeholder}; {CURL}/me")).ok().prints("who are you?");

    // The control: as a plain grant, the same variable is found.
    project.lbox(["stop"]).ok();
    project.lbox(["up", "--trust"]).env("API_TOKEN", TOKEN).ok().says("lbox secret add API_TOKEN");
    assert!(everything_shown(&project).contains(TOKEN));
}

#[test]
fn a_run_authenticates_with_a_token_that_it_never_holds() {
    let world = World::new();
    let _api = api(&world);
    let project = world.folder("app");
    add(&project, "API_TOKEN").stdin(TOKEN).ok();
    let script = format!("env; {CURL}/me");
    let output = project.lbox(["run", "--net", "allowlist", "--", "sh", "-c", &script]).ok();
    assert!(!output.prints("welcome").stdout.contains(TOKEN));
}

#[test]
fn a_running_box_takes_a_secret_from_a_command_that_runs_again_at_each_start() {
    let world = World::new();
    let _api = api(&world);
    let project = world.folder("app");
    project.lbox(["up"]).ok();
    project.sh("curl -sS https://other.example.org/me").ok().prints("who are you?");

    let vault = world.user.home.join("vault");
    world.user.write(&vault, TOKEN);
    add(&project, "API_TOKEN").args(["--global", "--from-command", &format!("cat {}", vault.display())]).ok();
    for client in [&format!("{CURL}/me"), PYTHON, REQUESTS, NODE, GIT] {
        project.sh(client).ok().prints("welcome");
    }
    assert!(!project.lbox(["up"]).ok().stderr.contains("changed"));
    let search = world.command("grep").args(["-rlsF", TOKEN, "."]).output();
    assert_eq!(search.stdout, "./vault\n");

    let before = placeholder(&project);
    project.lbox(["stop"]).ok();
    fs::remove_file(&vault).unwrap();
    project.sh("echo $API_TOKEN").ok().prints(&before).says("API_TOKEN has no value");
}

#[test]
fn images_keep_their_own_authorities_and_services_get_the_boxs() {
    let world = World::new();
    let store = "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem";
    let layer = Layer::new().file(store, "the image's\n").mode(0o444).file("own.pem", "its Node's\n");
    let layer = layer.symlink("etc/pki/tls/certs/ca-bundle.crt", &format!("/{store}"));
    let image =
        world.image(BUSYBOX).layer(layer).config("Env", ["NODE_EXTRA_CA_CERTS=/own.pem"]).push("fedora");
    let config = json!({ "dockerComposeFile": "compose.yml", "service": "app", "workspaceFolder": "/" });
    let project = world.project("app", config);
    let services = json!({ "services": {
        "app": { "image": image.reference, "command": "sleep 1000", "init": true },
        "job": { "image": MUSL, "command": "sleep 1000", "init": true, "environment": ["API_TOKEN"] },
    }});
    project.write(".devcontainer/compose.yml", services.to_string());
    add(&project, "API_TOKEN").args(["--from-env", "MINE"]).env("MINE", TOKEN).ok();
    project.lbox(["up"]).ok();

    let added = project.sh("cat /usr/local/share/ca-certificates/lbox.crt").ok().prints("BEGIN CERT").stdout;
    project.sh("cat $SSL_CERT_FILE").ok().prints("the image's").prints(&added);
    project.sh("cat /etc/pki/tls/certs/ca-bundle.crt").ok().prints(&added);
    project.sh("cat $NODE_EXTRA_CA_CERTS").ok().prints("its Node's").prints(&added);
    let in_job = ["exec", "--service", "job", "--", "sh", "-c", "echo $API_TOKEN; cat $SSL_CERT_FILE"];
    project.lbox(in_job).ok().prints(&placeholder(&project)).prints(&added);

    project.lbox(["secret", "rm", "API_TOKEN"]).ok();
    assert_eq!(project.sh(&format!("cat {BUNDLE}; echo $SSL_CERT_FILE")).ok().stdout, "the image's\n\n");
}

#[test]
fn a_value_is_typed_unseen_and_bad_input_is_refused_without_being_repeated() {
    let world = World::new();
    let project = world.folder("app");
    project.write("get-token", format!("#!/bin/sh\ntouch \"$0.ran\"; echo {TOKEN}"));
    let script = project.path.join("get-token");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let in_home = script.strip_prefix(&world.user.home).unwrap();
    let from = |command: &str| add(&project, "A").args(["--from-command", command]);
    for (run, why) in [
        (add(&project, "A").arg(TOKEN), "never an argument"),
        (add(&project, &format!("A={TOKEN}")), "never an argument"),
        (add(&project, "PATH"), "needs its own"),
        (add(&project, "A").stdin("short"), "masked"),
        (add(&project, "A").stdin(format!("{TOKEN}\r\nHost: elsewhere")), "header"),
        (add(&project, "A").args(["--from-env", TOKEN]), "not set"),
        (add(&project, "A").args(["--host", "10.0.0.0/8"]), "cannot be sent"),
        (from("false"), "failed"),
        (from("./get-token"), "a box could write"),
        (from(&script.display().to_string()), "a box could write"),
        (from(&format!("sh -c 'sh {}'", script.display())), "a box could write"),
        (from(&format!("sh -c '~/{}'", in_home.display())), "a box could write"),
        (from("get-token").env("PATH", &project.path), "no program"),
        (project.lbox(["secret", "rm", "A"]), "no secret A"),
    ] {
        assert!(!run.fails().says(why).stderr.contains(TOKEN));
    }
    assert!(!project.has("get-token.ran"));

    let mut terminal = add(&project, "A").terminal();
    terminal.expect("Value of A").send(&format!("{TOKEN}\n")).expect("Added A");
    assert!(terminal.wait() == 0 && !terminal.text().contains(TOKEN));
    let first = placeholder(&project);
    add(&project, "A").stdin("another-value").ok();
    assert_eq!(placeholder(&project), first);
    project.lbox(["secret", "ls"]).ok().prints("api.example.org");
    assert_eq!(world.folder("other").lbox(["secret", "ls", "--json"]).ok().json(), json!([]));
    let open =
        world.command("find").args([".local/share/lbox/secrets", "!", "-name", "lock", "-perm", "/077"]);
    assert_eq!(open.ok().stdout, "");
}
