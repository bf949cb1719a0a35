//! Who owns what, in a box and on the host.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::rig::*;

/// Values of `LBOX_NO_IDMAP`.
const ID_MAPPED: &str = "";
const FALLBACK: &str = "1";

/// `cap_dac_override=ep`, as `security.capability` stores it.
const MAY_READ_ANYTHING: [u8; 20] = [1, 0, 0, 2, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

const INSTALL_A_PACKAGE: &str = r"set -e
    mkdir -p /tmp/p/DEBIAN /tmp/p/usr/share/hello && cd /tmp && echo installed > p/usr/share/hello/text
    printf '%s\n' 'Package: hello' 'Version: 1' 'Architecture: all' 'Maintainer: -' 'Description: -' > p/DEBIAN/control
    dpkg-deb --root-owner-group --build p && sudo dpkg --install p.deb
    stat -c 'owner %U' /usr/share/hello/text";

/// Debian with files of every special kind, and `ann`, whose uid and gid differ.
fn special_image(world: &World) -> String {
    let program = fs::read("/bin/cat").unwrap();
    let passwd = "root:x:0:0::/root:/bin/sh\nann:x:1500:100::/home/ann:/bin/sh\nbob:x:1600:1600::/:/bin/sh\n";
    let layer = (Layer::new().file("etc/passwd", passwd))
        .file("etc/shadow", "root:*:1::::::\nann:*:1::::::\n")
        .mode(0o600)
        .file("etc/sudoers.d/ann", "ann ALL=(ALL) NOPASSWD:ALL\n")
        .mode(0o440)
        .folder("home/ann")
        .owner(1500, 100)
        .file("home/ann/own", "ann's\n")
        .mode(0o600)
        .owner(1500, 100)
        .hard_link("home/ann/linked", "home/ann/own")
        .owner(1500, 100)
        .file("opt/as-ann", program.clone())
        .mode(0o4755)
        .owner(1500, 100)
        .pax("SCHILY.xattr.security.capability", MAY_READ_ANYTHING)
        .file("opt/capable", program.clone())
        .mode(0o755)
        .hard_link("opt/capable-too", "opt/capable")
        .pax("SCHILY.xattr.security.capability", MAY_READ_ANYTHING)
        .file("opt/not-roots", program)
        .mode(0o755)
        .owner(7, 7);
    world.image(DEBIAN).layer(layer).push("special").reference
}

#[track_caller]
fn check_special_files(project: &Project) {
    let by = |user: &str, script: &str| project.lbox(["exec", "-u", user, "sh", "-c", script]);
    let owners =
        "stat -c '%u:%g %a %h' /home/ann/own /opt/as-ann /opt/capable; stat -c %u:%g / /etc /home/ann";
    assert_eq!(
        by("root", owners).ok().stdout,
        "1500:100 600 2\n1500:100 4755 1\n0:0 755 2\n0:0\n0:0\n1500:100\n"
    );
    by("ann", "[ ~/own -ef ~/linked ] && touch ~/new").ok();
    assert_eq!(by("ann", "sudo id -u").ok().stdout, "0\n");
    by("bob", "cat /home/ann/own").fails().says("Permission denied");
    for program in ["as-ann", "capable", "capable-too", "not-roots"] {
        assert_eq!(by("bob", &format!("/opt/{program} /home/ann/own")).ok().stdout, "ann's\n");
    }
}

/// When each file's owner or mode last changed.
fn changes(project: &Project) -> String {
    project.command("find").args([".devcontainer", "old", "-printf", "%p %U:%G %C@\n"]).ok().stdout
}

fn check_ids(host_uid: u32, user: &str, mode: &str) {
    let world = World::with_uid(host_uid);
    let project = world.project("app", json!({ "image": special_image(&world), "remoteUser": user }));
    project.write("old", "");
    let before = changes(&project);
    project.lbox(["up"]).env("LBOX_NO_IDMAP", mode).ok();
    let can_map = project.lbox(["doctor"]).ok().stdout.contains("with id-mapped mounts");
    let has_copies = world.user.home.join(".local/share/lbox/reowned-v1").exists();
    assert_eq!(has_copies, mode == FALLBACK || !can_map);

    project.sh(r#"touch new ~/new && [ "$(stat -c %u:%g old)" = "$(id -u):$(id -g)" ]"#).ok();
    assert_eq!(project.owner_of("new"), (world.user.uid, world.user.gid));
    check_special_files(&project);
    project.lbox(["exec", "-u", "ann", "sh", "-c", INSTALL_A_PACKAGE]).ok().prints("owner root");
    project.lbox(["rm", "--force"]).ok();
    assert_eq!(changes(&project), before);
}

#[test]
fn u1_a_user_with_id_mapping() {
    check_ids(1_234_567_890, "ann", ID_MAPPED);
}

#[test]
fn u1_a_user_with_the_fallback() {
    check_ids(1_234_567_890, "ann", FALLBACK);
}

#[test]
fn u1_root_with_id_mapping() {
    check_ids(4321, "root", ID_MAPPED);
}

#[test]
fn u1_root_with_the_fallback() {
    check_ids(4321, "root", FALLBACK);
}

#[test]
fn a_box_made_one_way_starts_the_other_with_its_files_as_they_were() {
    let world = World::new();
    let passwd = "root:x:0:0::/root:/bin/sh\ndev:x:1000:50::/home/dev:/bin/sh\n";
    let image = world.image(DEBIAN).layer(Layer::new().file("etc/passwd", passwd)).push("two").reference;
    let make = "set -e; mkdir /new; cd /new; echo secret > secret; chmod 0 secret
        for owner in 0:0 1000:50 0:50 7:7; do
            cp /bin/cat $owner; chown $owner $owner; chmod 2755 $owner; setcap cap_dac_override=ep $owner
            ln $owner hard-$owner; ln -s $owner soft-$owner; chown -h $owner soft-$owner
        done
        rm /usr/bin/yes; rm -r /usr/games /etc/skel; mkdir /etc/skel";
    let look =
        "cd /new; stat -c '%n %u:%g %a %h' / /usr /etc/passwd *; getcap *; ls -A /etc/skel /usr /usr/bin/y*";
    for (user, first, second) in
        [("dev", ID_MAPPED, FALLBACK), ("root", ID_MAPPED, FALLBACK), ("dev", FALLBACK, ID_MAPPED)]
    {
        let project = world.project(&format!("{user}{first}"), json!({ "image": image, "remoteUser": user }));
        project.lbox(["up"]).env("LBOX_NO_IDMAP", first).ok();
        project.root_sh(make).ok();
        let before = project.root_sh(look).ok().stdout;
        for mode in [second, first] {
            project.lbox(["stop"]).ok();
            project.lbox(["up"]).env("LBOX_NO_IDMAP", mode).ok();
            assert_eq!(project.root_sh(look).ok().stdout, before, "{user}, from {first:?} to {mode:?}");
            let read = "for program in /new/hard-*; do $program /new/secret; done";
            assert_eq!(project.lbox(["exec", "-u", "9", "sh", "-c", read]).ok().stdout, "secret\n".repeat(4));
        }
    }
}

#[test]
fn started_by_root_lbox_acts_as_the_workspaces_owner() {
    let world = World::new();
    let project = world.project("app", json!({ "image": BUSYBOX, "remoteUser": "dev" }));
    project.lbox(["up"]).by_root().ok();
    project.sh("touch new").by_root().ok();
    assert_eq!(project.owner_of("new"), (world.user.uid, world.user.gid));
    world.lbox(["ls"]).ok().prints("running");
    assert!(world.processes_with("internal").iter().all(|process| process.uid != 0));
    assert_eq!(fs::read_dir(&world.root.home).unwrap().count(), 0);
    assert_eq!(Run::new("find").arg(&world.user.home).args(["-uid", "0"]).ok().stdout, "");

    std::os::unix::fs::chown(&project.path, Some(7777), None).unwrap();
    project.lbox(["up"]).by_root().fails().says("uid 7777 has no account").says("useradd");
}

#[test]
fn in_roots_workspace_files_are_roots_but_no_id_of_the_box_is() {
    let world = World::new();
    for (user, mode) in [("dev", ID_MAPPED), ("root", ID_MAPPED), ("dev", FALLBACK), ("root", FALLBACK)] {
        let project = world.root_project("app", json!({ "image": BUSYBOX, "remoteUser": user }));
        let up = project.lbox(["up"]).env("LBOX_NO_IDMAP", mode).ok();
        assert!(!up.stderr.contains("setuid"), "{up}");
        project.sh("echo $0 >> new; touch ~/new; sleep 7000 &").ok();
        assert_eq!(project.owner_of("new"), (0, 0));

        let init = world.processes_with("internal init").remove(0);
        for map in ["uid_map", "gid_map"] {
            let map = fs::read_to_string(format!("/proc/{}/{map}", init.pid)).unwrap();
            assert!(map.lines().all(|line| line.split_whitespace().nth(1) != Some("0")), "{map}");
        }
        // Only the steward, which does errands on the host, stays the user.
        for role in ["internal supervisor", "internal gateway", "internal init"] {
            assert_ne!(world.processes_with(role)[0].uid, 0, "{role}");
        }
        project.lbox(["rm", "--force"]).ok();
        assert_eq!(fs::read_dir(world.root.home.join(".local/share/lbox/boxes")).unwrap().count(), 0);
    }
}

#[test]
fn root_is_warned_of_a_workspace_that_others_can_reach() {
    let world = World::new();
    fs::set_permissions(&world.root.home, Permissions::from_mode(0o755)).unwrap();
    let project = world.root_project("app", json!({ "image": BUSYBOX }));
    project.lbox(["up", "--image", "host"]).ok().says("setuid-root").says("chmod go-rwx");
    project.lbox(["stop"]).ok();
    project.command("chmod").args(["go-rwx", "."]).ok();
    assert!(!project.lbox(["up"]).ok().stderr.contains("setuid"));
    project.sh("touch new").ok();
    assert_eq!(project.owner_of("new"), (0, 0));
}
