use std::fs;

use lbox_agent::in_box::Client;

use crate::rig::*;

/// Runs shell in a network, mount and PID namespace that has only a loopback, with an `sshd` on it.
fn beside_sshd(rig: &Rig, commands: &str) -> String {
    let script = format!(
        "ip link set lo up; mount -t tmpfs none /run; mkdir /run/sshd
        /usr/sbin/sshd -f sshd_config -h $PWD/host -o AuthorizedKeysFile=$PWD/key.pub
        until [ -s /run/sshd.pid ]; do sleep 0.02; done
        ssh=\"ssh -F $PWD/ssh_config\"
        {commands}"
    );
    fs::write(rig.path("inside"), script).unwrap();
    rig.succeed("PATH=$PATH:/usr/sbin timeout 100 unshare --net --mount --pid --kill-child sh -e inside")
}

#[test]
fn u16_a_login_is_named_by_known_hosts() {
    let rig = Rig::new();
    rig.succeed(
        r#"rm key; mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f host
        printf '%s\n' 'ListenAddress 127.0.0.1' 'StrictModes no' 'PermitUserRC no' 'SetEnv HOME=/run' > sshd_config
        echo "forge.example $(cat host.pub)" > known
        printf '%s\n' 'HostName 127.0.0.1' 'HostKeyAlias forge.example' 'BatchMode yes' 'UpdateHostKeys no' \
            "UserKnownHostsFile $PWD/known" "IdentityFile $PWD/key.pub" > ssh_config"#,
    );
    let host_key = rig.succeed("ssh-keygen -lf host.pub | cut -d' ' -f2");
    let login = "$ssh root@forge echo in";

    rig.askpass("true");
    assert_eq!(beside_sshd(&rig, login), "in\n");
    assert_has(&rig.prompts()[0], &["destination unverified", "User: \"root\"", &host_key]);
    assert!(!rig.prompts()[0].contains("remember"));

    rig.succeed("cp known .ssh/known_hosts; ssh-keygen -H -f .ssh/known_hosts");
    Client::connect(rig.places.host_socket()).unwrap().announce_destination("forge.example", 22).unwrap();
    rig.askpass("echo remember");
    assert_eq!(beside_sshd(&rig, &format!("{login}; {login}")), "in\nin\n");
    assert_eq!(rig.prompts().len(), 2);
    assert_has(&rig.prompts()[1], &["wants to log in to forge.example"]);

    rig.askpass("false");
    assert_eq!(beside_sshd(&rig, &format!("$ssh -A root@forge \"{login} || echo refused\"")), "refused\n");
    assert_has(&rig.prompts()[2], &["log in to forge.example", "forwarded through forge.example"]);
}
