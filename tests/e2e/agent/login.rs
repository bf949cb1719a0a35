//! Fetching and pushing, against an `sshd` on the world's loopback.

use super::*;

const REMOTE: &str = "ssh://tester@forge.test:2222/~/remote.git";

/// Serves `remote.git` as `forge.test`, which the user's `known_hosts` has only as a hash.
fn start_forge(host: &Host) -> Running {
    host.world.settings("[network.hosts]\n\"forge.test\" = \"127.0.0.1\"\n");
    host.write("sshd_config", "ListenAddress 127.0.0.1:2222\nPidFile none\nStrictModes no\n");
    host.sh("git init -q --bare remote.git; cp laptop.pub .ssh/authorized_keys
        ssh-keygen -q -t ed25519 -N '' -f forge
        echo \"[forge.test]:2222 $(cat forge.pub)\" >.ssh/known_hosts
        ssh-keygen -H; rm .ssh/known_hosts.old");
    let key = host.world.user.home.join("forge");
    let sshd = host.world.command("/usr/sbin/sshd").args(["-De", "-f", "sshd_config", "-h"]).arg(key).spawn();
    sshd.expect("Server listening");
    sshd
}

#[test]
fn u16_a_push_or_a_fetch_takes_one_prompt_that_names_the_user_and_the_host() {
    let host = Host::allowing();
    let _forge = start_forge(&host);
    let project = host.repository("app");
    project.sh(&format!("git commit -q --allow-empty -m Pushed; git remote add origin {REMOTE}")).ok();
    let (name, key, host_key) = (box_name(&project), host.fingerprint("laptop"), host.fingerprint("forge"));
    let login = [&name, "log in to", "forge.test", "User: \"tester\"", &key, &host_key];

    host.answer("false");
    project.sh("git push origin main").fails().says("lbox").says("was denied");
    host.asked_once(&login);
    assert_eq!(host.sh("git -C remote.git branch"), "");

    host.answer("true");
    project.sh("git push origin main").ok();
    host.asked_once(&login);
    assert_eq!(host.sh("git -C remote.git log --format=%s main"), "Pushed");

    project.sh("sudo git ls-remote origin").ok();
    host.asked_once(&login);

    host.answer("echo remember");
    project.sh("git fetch && git fetch").ok();
    host.asked_once(&login);

    host.answer("false");
    commit(&project, "Not a login").fails();
    host.asked_once(&["git commit"]);
    host.sh("rm .ssh/known_hosts; lbox ssh-agent --stop");
    project.sh("git fetch").fails();
    assert!(!host.asked_once(&["destination unverified"]).contains("forge.test"));
}

#[test]
fn a_certificate_logs_in_and_nowhere_to_ask_is_explained() {
    let host = Host::new();
    let _forge = start_forge(&host);
    host.sh("ssh-keygen -q -t ed25519 -N '' -f ca; ssh-keygen -q -s ca -I dev -n tester laptop.pub
        ssh-add laptop; echo \"cert-authority $(cat ca.pub)\" >.ssh/authorized_keys");
    let project = host.repository("app");
    let list = format!("git ls-remote {REMOTE}");
    project.sh(&list).fails().says("lbox ssh-agent");

    host.answer("true");
    project.sh(&list).ok();
    host.asked_once(&["forge.test", &host.fingerprint("laptop")]);
}
