//! `lbox doctor`, and the same hints from a start that fails. Each fault exists only in its world.

use std::fs;

use crate::rig::*;

/// Expects this check to fail, and both kinds of start to fail with its fix. Gives that fix.
#[track_caller]
fn fix_for(check: &str, lbox: impl Fn(&[&str]) -> Run) -> String {
    let report = lbox(&["doctor", "--json"]).fails().json();
    assert_eq!(report["ok"], false);
    let checks = report["checks"].as_array().unwrap();
    let failed: Vec<_> = checks.iter().filter(|check| check["status"] == "failed").collect();
    assert!(failed.len() == 1 && failed[0]["name"] == check, "{report:#}");
    let fix = failed[0]["fix"].as_str().unwrap();
    for output in [lbox(&["doctor"]), lbox(&["up"]), lbox(&["up", "--image", "host"])].map(Run::fails) {
        let text = format!("{}{}", output.stdout, output.stderr);
        assert!(fix.lines().all(|line| text.contains(line)), "expected {fix:?} from {output}");
    }
    assert_eq!(lbox(&["ls", "--json"]).ok().json(), json!([]));
    fix.into()
}

fn project(world: &World) -> Project<'_> {
    world.project("app", json!({ "image": BUSYBOX }))
}

#[test]
fn a_good_host_passes_for_a_user_and_for_root() {
    let world = World::new();
    for doctor in [world.lbox(["doctor"]), world.lbox(["doctor"]).by_root().dir("/")] {
        doctor
            .clone()
            .ok()
            .prints("ok       user namespaces")
            .prints("ok       compose networks")
            .prints("warning  limits");
        let report = doctor.arg("--json").ok().json();
        let is_required =
            |check: &&serde_json::Value| check["name"] != "browser" && check["name"] != "limits";
        let mut required = report["checks"].as_array().unwrap().iter().filter(is_required);
        assert!(report["ok"] == true && required.all(|check| check["status"] == "ok"), "{report:#}");
    }
    assert_eq!(Run::new("find").arg(world.path()).args(["-name", "doctor-*"]).ok().stdout, "");
}

#[test]
fn a_missing_newuidmap_gets_each_distributions_command() {
    let world = World::new();
    let project = project(&world);
    for (release, command) in [
        ("ID=debian", "run `sudo apt install uidmap`"),
        ("ID=ubuntu\nID_LIKE=debian", "run `sudo apt install uidmap`"),
        ("ID=fedora", "run `sudo dnf install shadow-utils`"),
        ("ID=arch", "run `sudo pacman -S shadow`"),
    ] {
        fs::remove_file("/etc/os-release").unwrap();
        fs::write("/etc/os-release", release).unwrap();
        assert_eq!(fix_for("newuidmap", |words| project.lbox(words).env("PATH", "/nowhere")), command);
    }
}

#[test]
fn the_command_for_missing_subordinate_ids_mends_them() {
    let world = World::new();
    let project = project(&world);
    for (file, ranges) in [("/etc/subuid", "other:100000:65536\n"), ("/etc/subgid", "tester:900000:1000\n")] {
        fs::write(file, ranges).unwrap();
        let fix = fix_for("subordinate ids", |words| project.lbox(words));
        let command = fix.strip_prefix("run `sudo ").unwrap().trim_end_matches('`');
        Run::new("sh").args(["-c", command]).ok();
        project.lbox(["doctor"]).ok();
    }
    project.lbox(["up"]).ok();
}

/// The kernel gives no user namespace to a process in a chroot. This one shows a setting of its own.
fn without_namespaces(world: &World, setting: &str, value: &str, words: &[&str]) -> Run {
    let script = r#"set -e; mkdir -p /run/jail; mount --rbind / /run/jail
        setting=/run/jail/proc/sys/$1; mount -t tmpfs none "${setting%/*}"; echo "$2" > "$setting"
        user=$3; shift 3; exec chroot --userspec "$user" /run/jail "$@""#;
    let User { uid, gid, home, .. } = &world.user;
    let jail = Run::new("unshare").args([
        "--mount",
        "sh",
        "-c",
        script,
        "-",
        setting,
        value,
        &format!("{uid}:{gid}"),
    ]);
    jail.env("HOME", home).arg(world.binary()).arg("-C").arg(home.join("app")).args(words)
}

#[test]
fn forbidden_namespaces_get_the_setting_that_forbids_them() {
    let world = World::new();
    let _project = project(&world);
    for (setting, value, expected) in [
        ("user/max_user_namespaces", "0", "user.max_user_namespaces=15000"),
        ("kernel/unprivileged_userns_clone", "0", "kernel.unprivileged_userns_clone=1"),
        ("kernel/unprivileged_userns_clone", "1", "inside a container"),
    ] {
        let fix = fix_for("user namespaces", |words| without_namespaces(&world, setting, value, words));
        assert!(fix.contains(expected), "{fix}");
    }
}

#[test]
fn u3_apparmors_restriction_is_named_with_the_profile_for_this_binary() {
    let world = World::new();
    let _project = project(&world);
    let setting = "kernel/apparmor_restrict_unprivileged_userns";
    let fix = fix_for("user namespaces", |words| without_namespaces(&world, setting, "1", words));
    let binary = world.binary().display().to_string();
    assert!(
        fix.contains("AppArmor") && fix.contains(&format!("'{binary}' doctor --apparmor-profile")),
        "{fix}"
    );
    let profile = world.lbox(["doctor", "--apparmor-profile"]).ok();
    profile.prints(&format!("\"{binary}\" flags=(unconfined)")).prints("userns,");
}

#[test]
fn a_data_folder_that_cannot_hold_an_overlay_is_named() {
    let world = World::new();
    let project = project(&world);
    // The world's /etc is itself an overlay, which the kernel refuses as an upper layer.
    world.user.create_folder("/etc/data".as_ref());
    let lbox = |words: &[&str]| project.lbox(words).env("XDG_DATA_HOME", "/etc/data");
    assert!(fix_for("overlay", lbox).contains("set XDG_DATA_HOME"));
}
