//! What `scripts/package` makes. Its `--check` goes further: it installs the .deb, and opens an editor.

use std::path::Path;
use std::process::Command;

use crate::rig::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What bash offers for the last of these words.
fn complete(world: &World, prefix: &Path, words: &str) -> String {
    let script = r#"source "$0/share/bash-completion/completions/lbox"
        COMP_WORDS=(lbox "$@") COMP_CWORD=$#
        _lbox lbox "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}""#;
    world.command("bash").args(["-c", script]).arg(prefix).args(words.split(' ')).ok().stdout
}

#[test]
fn the_tarball_installs_runs_a_box_and_uninstalls_and_the_deb_holds_the_same() {
    let made = tempfile::tempdir_in("/var/tmp").unwrap();
    let output = made.path().join("packages");
    // The script writes there as the checkout's owner.
    Run::new("chmod").arg("777").arg(made.path()).ok();
    // It runs cargo, so it needs this process's variables and the machine's own users.
    let mut script = Command::new(repository().join("scripts/package"));
    script.args(["--quick", "--binary", env!("CARGO_BIN_EXE_lbox"), "--output"]).arg(&output);
    let packed = script.output().unwrap();
    assert!(packed.status.success(), "{}", String::from_utf8_lossy(&packed.stderr));

    let world = World::new();
    let name = format!("lbox-{VERSION}-linux-{}", std::env::consts::ARCH);
    world.command("tar").arg("-xf").arg(output.join(format!("{name}.tar.gz"))).ok();
    let prefix = world.user.home.join("my tools");
    let install = || world.command(format!("{name}/install")).arg("--prefix");
    install().arg("/etc/lbox").fails().says("use sudo");
    world.user.write(&prefix.join("bin/other"), "not lbox's");
    install().arg(&prefix).ok().prints("Your PATH has another lbox first");

    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    let installed = |program: &str| project.command(prefix.join("bin").join(program));
    let started = installed("lbox").args(["up", "--json"]).ok().json();
    let exec = ["exec", started["name"].as_str().unwrap(), "echo", "from the box"];
    installed("lbox-docker").args(exec).ok().prints("from the box");
    installed("lbox").arg("stop").ok();

    let read = |file: &str| std::fs::read_to_string(prefix.join(file)).unwrap();
    for file in ["share/systemd/user/lbox-ssh-agent.service", "lib/lbox/apparmor/profile"] {
        assert!(read(file).contains(&format!("\"{}/bin/lbox\"", prefix.display())), "{file}");
    }
    assert!(read("share/doc/lbox/notices/c-libraries.txt").contains("GNU LESSER GENERAL PUBLIC LICENSE"));
    assert!(read("share/doc/lbox/notices/crates.txt").contains("\nlibcontainer "));
    assert_eq!(complete(&world, &prefix, "in"), "init\n");
    assert_eq!(complete(&world, &prefix, "ssh-agent --da"), "--daemon\n");
    assert_eq!(complete(&world, &prefix, "net al"), "allow\n");

    let deb = world.command("sh").args(["-c", r#"dpkg-deb --contents "$0"/*.deb"#]).arg(&output).ok();
    deb.prints("./usr/bin/lbox-docker -> lbox\n")
        .prints("./usr/lib/systemd/user/lbox-ssh-agent.service\n")
        .prints("./usr/share/doc/lbox/notices/crates.txt\n")
        .prints("./usr/share/man/man1/lbox-net-allow.1.gz\n")
        .prints("./usr/share/zsh/vendor-completions/_lbox\n");

    world.command(prefix.join("lib/lbox/uninstall")).ok();
    let left = world.command("find").args([".", "!", "-type", "d"]).dir(&prefix).ok();
    assert_eq!(left.stdout, "./bin/other\n");
}
