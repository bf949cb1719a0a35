//! `sftp`, `scp` and `rsync`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{Host, noise};
use crate::rig::*;

/// Makes the folder `tree`, with what a copy could get wrong.
fn plant_tree(host: &Host<'_>) {
    host.write("tree/large", noise(3 << 20));
    host.write("tree/deep/a name; $(id)", "odd");
    host.write(OsStr::from_bytes(b"tree/deep/not-utf8-\xff"), "");
    (0..120).for_each(|number| host.write(format!("tree/many/{number}"), number.to_string()));
    let rest = "mkdir tree/empty; chmod 751 tree/large; touch -d @1000000000 tree/large";
    host.command("sh").args(["-ec", rest]).ok();
}

#[track_caller]
fn assert_is_tree(host: &Host<'_>, copy: &str) {
    host.command("diff").args(["-r", "tree", copy]).ok();
    let facts = host.command("stat").args(["-c", "%a %Y", &format!("{copy}/large")]);
    assert_eq!(facts.ok().stdout, "751 1000000000\n");
}

fn sftp(host: &Host<'_>, batch: &str) -> Run {
    host.client("sftp").args(["-b", "-", &host.name]).stdin(batch)
}

#[test]
fn sftp_needs_nothing_from_the_image() {
    let world = World::new();
    let host = Host::busybox(&world);
    plant_tree(&host);

    sftp(&host, "pwd\nput -pR tree\nget -pR tree back\n").ok().prints("directory: /home/dev\n");
    assert_is_tree(&host, "back");

    host.write("note", "first");
    let changes = "mkdir d\ncd d\nput -f note a\nput note b\nrename a b\nchmod 640 b\nchgrp 50 b\nln b hard\n\
                   ln -s b soft\nput note gone\nrm gone\nmkdir e\nrmdir e\nls -l\ndf\n";
    sftp(&host, changes).ok().prints("-rw-r-----").prints("%Capacity");
    let left = host.sh("cd ~/d; ls; readlink soft; stat -c '%a %h %U %G' b").ok();
    assert_eq!(left.stdout, "b\nhard\nsoft\nb\n640 2 dev staff\n");

    host.write("note", "first, and the rest");
    sftp(&host, "reput note d/b\nput note /workspaces/app/shared\n").ok();
    assert_eq!(host.sh("cat ~/d/b").ok().stdout, "first, and the rest");
    assert_eq!(host.owner_of("shared"), (world.user.uid, world.user.gid));

    sftp(&host, "get missing\n").fails().says("not found");
    sftp(&host, "put note /etc/passwd\n").fails().says("Permission denied");
    sftp(&host, "rename -l d/soft d/b\n").fails();
    sftp(&host, "rmdir d\n").fails();
    sftp(&host, "put note /dev/full\n").fails();
    sftp(&host, &format!("get {}\n", host.config)).fails().says("not found");
}

#[test]
fn scp_and_rsync_copy_both_ways() {
    let world = World::new();
    let host = Host::new(&world, "app", json!({ "image": COPIERS, "remoteUser": "dev" }));
    plant_tree(&host);

    for (name, protocol) in [("over-sftp", "-s"), ("original", "-O")] {
        let scp = || host.client("scp").args([protocol, "-rp"]);
        scp().args(["tree", &format!("{}:~/{name}", host.name)]).ok();
        scp().args([&format!("{}:{name}", host.name), name]).ok();
        assert_is_tree(&host, name);
        scp().args([&format!("{}:missing", host.name), "."]).fails().says("No such file");
    }

    let rsync = || host.command("rsync").args(["-a", "--delete", "-e", &format!("ssh -F {}", host.config)]);
    let remote = format!("{}:original/", host.name);
    host.command("sh").args(["-ec", "rm -r tree/many; ln -s large tree/link"]).ok();
    rsync().args(["tree/", &remote]).ok();
    rsync().args([&remote, "synced"]).ok();
    assert_is_tree(&host, "synced");
    assert!(host.path.join("synced/link").is_symlink());
}
