//! The entries through which ssh finds boxes, and the line that includes them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use crate::rig::*;

const INCLUDE: &str = "Include ~/.local/share/lbox/ssh/config";

fn configuration(name: &str) -> serde_json::Value {
    json!({ "name": name, "image": BUSYBOX, "remoteUser": "dev" })
}

fn started<'a>(world: &'a World, name: &str) -> Project<'a> {
    let project = world.project(name, configuration(name));
    project.lbox(["up"]).ok();
    project
}

/// Plain ssh, with the user's own config.
fn ssh(world: &World, host: &str, line: &str) -> Run {
    world.command("ssh").args([host, line])
}

fn user_config(world: &World) -> PathBuf {
    world.user.home.join(".ssh/config")
}

fn data(world: &World) -> PathBuf {
    world.user.home.join(".local/share/lbox")
}

/// The hosts that have an entry, which must be those with a pinned key.
#[track_caller]
fn hosts(world: &World) -> Vec<String> {
    let read = |name| fs::read_to_string(data(world).join("ssh").join(name)).unwrap();
    let (config, known_hosts) = (read("config"), read("known_hosts"));
    let hosts: Vec<_> = config.lines().filter_map(|line| line.strip_prefix("Host ")).collect();
    let pinned = known_hosts.lines().filter_map(|line| Some(line.split_once(" ssh-ed25519 ")?.0));
    assert_eq!(hosts, pinned.collect::<Vec<_>>());
    hosts.into_iter().map(String::from).collect()
}

#[test]
fn the_entry_wins_over_the_users_options_and_leaves_other_hosts_alone() {
    let world = World::new();
    let project = started(&world, "app");
    let own = "ForwardAgent yes\nHost *\n ForwardX11 yes\n StrictHostKeyChecking no\n ProxyJump jump.test\n";
    world.user.write(&user_config(&world), own);
    let printed = project.lbox(["ssh-config", "--install"]).ok().stdout;
    assert!(printed.starts_with("Host app.lbox\n"), "{printed}");
    assert!(fs::read_to_string(data(&world).join("ssh/config")).unwrap().contains(&printed));

    let options = |host| world.command("ssh").args(["-G", host]).ok();
    options("app.lbox")
        .prints("forwardagent no")
        .prints("forwardx11 no")
        .prints("stricthostkeychecking true");
    options("other.test").prints("forwardagent yes").prints("forwardx11 yes").prints("proxyjump jump.test");
    let login = ssh(&world, "app.lbox", "id -un").ok();
    assert_eq!((&*login.stdout, &*login.stderr), ("dev\n", ""));
    assert!(!world.user.home.join(".ssh/known_hosts").exists());
}

#[test]
fn the_host_key_is_pinned() {
    let world = World::new();
    let (app, other) = (started(&world, "app"), started(&world, "other"));
    let key = |project: &Project| {
        project.lbox(["ssh-config", "--install", "--json"]).ok().json()["hostKey"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (own_key, other_key) = (key(&app), key(&other));
    ssh(&world, "app.lbox", "true").ok();

    for wrong in [format!("app.lbox {other_key}\n"), String::new()] {
        world.user.write(&data(&world).join("ssh/known_hosts"), wrong);
        ssh(&world, "app.lbox", "touch ran").fails().says("Host key verification failed");
    }
    assert_eq!(key(&app), own_key);
    ssh(&world, "app.lbox", "test ! -e ran").ok();
}

#[test]
fn a_damaged_key_troubles_only_its_box_and_can_be_deleted() {
    let world = World::new();
    let app = started(&world, "app");
    app.lbox(["ssh-config", "--install"]).ok();
    let boxes = fs::read_dir(data(&world).join("boxes")).unwrap();
    let file =
        boxes.map(|folder| folder.unwrap().path().join("ssh.json")).find(|file| file.exists()).unwrap();
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);

    world.user.write(&file, "{");
    ssh(&world, "app.lbox", "true").fails().says("ssh.json is damaged").says("delete it");
    fs::remove_file(&file).unwrap();
    ssh(&world, "app.lbox", "true").ok();

    world.user.write(&file, "{");
    let _other = started(&world, "other");
    app.lbox(["ssh-config"]).fails().says("ssh.json is damaged");
    ssh(&world, "other.lbox", "true").ok();
}

#[test]
fn a_stopped_box_is_started_and_outlives_the_connection() {
    let world = World::new();
    let mut configuration = configuration("app");
    configuration["postStartCommand"] = "echo noise; echo started >> starts".into();
    let project = world.project("app", configuration);
    project.lbox(["up"]).ok();
    project.lbox(["ssh-config", "--install"]).ok();
    project.lbox(["stop"]).ok();

    // Editors open several connections at once.
    let logins = [(); 3].map(|()| ssh(&world, "app.lbox", "id -un").dir("/").spawn());
    for login in logins.map(Running::wait) {
        assert_eq!((login.code, &*login.stdout), (0, "dev\n"), "{login}");
    }
    project.sh("true").ok();
    assert_eq!(project.read("starts"), "started\nstarted\n", "once for each start");

    let login = ssh(&world, "app.lbox", "echo in; cat").spawn();
    login.expect("in\n");
    project.lbox(["stop"]).ok();
    assert_ne!(login.wait().code, 0);
}

#[test]
fn lbox_ssh_needs_no_set_up() {
    let world = World::new();
    let project = world.project("app", configuration("app"));
    project.lbox(["ssh"]).fails().says("has no box");
    project.lbox(["up"]).ok();

    assert_eq!(project.lbox(["ssh", "--", "exit 7"]).output().code, 7);
    world.lbox(["ssh", "APP.lbox", "--", "id", "-un"]).ok().prints("dev\n");
    project.lbox(["ssh", "--", "id -un"]).by_root().ok().prints("dev\n");
    assert_eq!(project.lbox(["ssh"]).terminal().expect("$ ").send("exit 3\r").wait(), 3);
    assert!(!user_config(&world).exists());

    world.lbox(["ssh", "--stdio", "gone.lbox"]).fails().says("no box called \"gone\"");
    project.lbox(["ssh"]).env("PATH", "/nowhere").fails().says("install OpenSSH's client");
    assert_eq!(project.lbox(["ssh", "--stdio"]).terminal().expect("not for a terminal").wait(), 1);
    project.lbox(["ssh", "--stdio"]).stdin("no SSH\r\n").output().prints("SSH-2.0-OpenSSH_compatible lbox");
}

#[test]
fn the_users_config_gets_one_line_and_only_with_consent() {
    let world = World::new();
    let project = started(&world, "app");
    let (link, file) = (user_config(&world), world.user.home.join("dotfiles/ssh"));
    let own = b"# caf\xe9\r\nHost mine\n\tPort 2".as_slice();
    world.user.write(&file, own);
    world.user.create_folder(link.parent().unwrap());
    world.command("ln").arg("-s").args([&file, &link]).ok();
    let open = || project.lbox(["open", "--editor", "zed", "--no-launch"]);

    project.lbox(["ssh-config"]).ok().says(INCLUDE).says("--install");
    open().stdin("y\n").ok().says("--install");
    open().terminal().expect(INCLUDE).expect("[y/N]").send("\r").wait();
    fs::set_permissions(&file, Permissions::from_mode(0o440)).unwrap();
    project.lbox(["ssh-config", "--install"]).fails().says("read-only").says(INCLUDE);
    assert_eq!(fs::read(&file).unwrap(), own);

    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    assert_eq!(open().terminal().expect("[y/N]").send("y\r").wait(), 0);
    assert_eq!(project.lbox(["ssh-config", "--install", "--json"]).ok().json()["included"], true);
    assert_eq!(fs::read(&file).unwrap(), [INCLUDE.as_bytes(), b"\n", own].concat());
    assert!(link.is_symlink());
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o640);
    ssh(&world, "app.lbox", "true").ok();
}

#[test]
fn odd_names_and_folders_stay_text() {
    let world = World::new();
    let odd = r#"a b'c"d%h$(touch ran)`touch ran`\e #*é"#;
    let project = world.project(odd, configuration("* x\nHost *\n ForwardAgent yes"));
    let folder = world.user.home.join("tools").join(odd);
    let program = folder.join("lbox");
    world.user.create_folder(&folder);
    world.command("cp").args([&world.binary(), &program]).ok();
    let with_odd_data = |run: Run| run.env("XDG_DATA_HOME", folder.join("data"));
    with_odd_data(project.lbox(["up"])).ok();

    let install = project.command(&program).args(["ssh-config", "--install", "--json"]);
    let host = "x-nhost-n-forwardagent-yes.lbox";
    assert_eq!(with_odd_data(install).ok().json()["host"], host);
    // An editor lacks the shell's variables.
    for shell in ["/bin/bash", "/bin/sh"] {
        ssh(&world, host, "pwd").env("SHELL", shell).ok();
    }
    assert!(!world.user.home.join("ran").exists());

    world.command("cp").args([&world.binary(), &project.path]).ok();
    let planted = project.command(project.path.join("lbox")).arg("ssh-config");
    with_odd_data(planted).fails().says("a box can write");
    world.command("mv").arg(&program).arg("a=b").ok();
    let unfit = project.command(world.user.home.join("a=b")).arg("ssh-config");
    with_odd_data(unfit).fails().says("cannot name");
    with_odd_data(project.lbox(["stop"])).ok();
}

#[test]
fn entries_follow_up_rebuild_and_rm() {
    let world = World::new();
    let (app, _older) = (started(&world, "app"), started(&world, "older"));
    assert!(!data(&world).join("ssh").exists());
    let key = || app.lbox(["ssh-config", "--install", "--json"]).ok().json()["hostKey"].take();
    let first_key = key();
    let _newer = started(&world, "newer");
    assert_eq!(hosts(&world), ["app.lbox", "newer.lbox", "older.lbox"]);

    app.configure(configuration("renamed"));
    app.lbox(["rebuild"]).ok();
    assert_eq!(hosts(&world), ["newer.lbox", "older.lbox", "renamed.lbox"]);
    ssh(&world, "renamed.lbox", "pwd").ok();
    assert_eq!(key(), first_key);

    app.lbox(["rm", "--force"]).ok();
    assert_eq!(hosts(&world), ["newer.lbox", "older.lbox"]);
    app.lbox(["up"]).ok();
    for host in hosts(&world) {
        ssh(&world, &host, "true").ok();
    }
    ssh(&world, "renamed.lbox", "true").ok();
    assert_ne!(key(), first_key);
}
