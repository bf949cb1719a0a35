//! Signing in each kind of box, and boxes that have no agent.

use super::*;

#[test]
fn root_sudo_and_an_image_without_ssh_keygen_can_sign() {
    let host = Host::allowing();
    let without = Layer::new().file("usr/bin/.wh.ssh-keygen", "");
    let image = host.world.image(DEBIAN).layer(without).push("no-keygen").reference;
    let project = started(host.world.project("app", json!({ "image": image, "remoteUser": "vscode" })));
    project.sh("command -v ssh-keygen").fails();
    commit(&project, "Plain").ok();
    host.asked_once(&["\"Plain\""]);
    host.verify(&project, "laptop.pub");

    project.sh(&format!("sudo {COMMIT} Sudo")).ok();
    host.asked_once(&["\"Sudo\"", "dev@example.com"]);

    let rooted = started(host.world.project("rooted", json!({ "image": image, "remoteUser": "root" })));
    commit(&rooted, "Root").ok();
    host.asked_once(&["\"Root\""]);
    host.verify(&rooted, "laptop.pub");
}

#[test]
fn the_host_image_can_sign() {
    let host = Host::allowing();
    let project = started(host.world.folder("app"));
    commit(&project, "Hosted").ok();
    host.asked_once(&["\"Hosted\""]);
    host.verify(&project, "laptop.pub");
}

#[test]
fn a_box_that_root_started_can_sign() {
    let world = World::new();
    world.root.write(&world.root.home.join(".gitconfig"), AUTHOR);
    let project = started(world.root_project("app", json!({ "image": DEBIAN, "remoteUser": "vscode" })));
    project.lbox(["keys", "generate", "own"]).stdin(PASSPHRASE).ok();
    let refused = commit(&project, "Refused").env("SSH_ASKPASS", "/bin/false");
    refused.env("SSH_ASKPASS_REQUIRE", "force").fails().says("denied");

    let askpass = world.root.home.join("askpass");
    let script = format!("#!/bin/sh\n[ \"$SSH_ASKPASS_PROMPT\" = confirm ] || echo {PASSPHRASE}\n");
    Run::new("install").arg("/dev/stdin").arg(&askpass).stdin(script).ok();
    commit(&project, "Signed").env("SSH_ASKPASS", askpass).env("SSH_ASKPASS_REQUIRE", "force").ok();
    project.sh("git cat-file commit HEAD").ok().prints("BEGIN SSH SIGNATURE");
}

#[test]
fn u15_a_project_that_asks_for_the_hosts_agent_gets_the_confirming_one_or_none() {
    let host = Host::allowing();
    host.answer("false");
    let configuration = |on: bool| {
        json!({
            "image": DEBIAN,
            "mounts": ["type=bind,source=${localEnv:SSH_AUTH_SOCK},target=/ssh-agent"],
            "containerEnv": { "FORWARDED": "${localEnv:SSH_AUTH_SOCK}" },
            "customizations": { "lbox": { "sshAgent": on } },
        })
    };
    let start = |name: &str, on: bool| {
        let project = host.world.project(name, configuration(on));
        project.lbox(["up"]).env("SSH_AUTH_SOCK", host.world.user.home.join("agent.sock")).ok();
        project
    };
    let agents = |project: &Project<'_>| {
        let each = "for path in $SSH_AUTH_SOCK $FORWARDED /ssh-agent /.lbox/sockets/agent.sock";
        project.sh(&format!("{each}; do [ ! -S $path ] || echo $path; done")).ok().stdout
    };

    let on = start("on", true);
    assert_eq!(agents(&on).lines().count(), 4);
    for socket in ["/ssh-agent", "$FORWARDED"] {
        on.sh(&format!("export SSH_AUTH_SOCK={socket}; ssh-add -L >/tmp/key && ssh-add -T /tmp/key")).fails();
        host.asked_once(&["unrecognised data"]);
    }

    assert_eq!(agents(&start("team", false)), "");
    host.world.settings("ssh_agent = false\n");
    let personal = start("personal", true);
    assert_eq!(agents(&personal), "");
    personal.sh("git init -q").ok();
    commit(&personal, "x").fails().says("agent");
    assert_eq!(host.prompts(), [""; 0]);
}
