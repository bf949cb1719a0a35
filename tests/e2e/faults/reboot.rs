//! A reboot: every process goes at once, its sockets stay, and its pid goes to another.

use super::scene::Scene;
use crate::rig::World;

/// Starts all that lbox can leave running, and tells the highest pid.
const FIRST_BOOT: &str = "set -e
lbox exec -- docker run -d --name nap -v kept:/v $IMAGE sh -c 'echo nested > /v/file; exec sleep 9000' >&2
lbox exec -- docker exec nap sh -c 'until [ -s /v/file ]; do sleep 0.1; done'
lbox ssh-agent --socket >&2
sh -c 'echo $$'";

/// Bystanders take the old pids. They are subshells, since those are quick to start.
const SECOND_BOOT: &str = r#"set -e
mkfifo /tmp/never
until [ "${!:-0}" -ge "$LAST_PID" ]; do read -r _ < /tmp/never & all="$all $!"; done
lbox ls --json | grep -q '"status": "stopped"'
lbox stop
lbox ssh-agent --stop
lbox exec -- docker run --rm -v kept:/v $IMAGE cat /v/file
lbox exec -- docker start nap
test -S "$(lbox ssh-agent --socket)"
lbox ssh-agent --stop
lbox stop
for pid in $all; do read -r _ _ state _ < /proc/$pid/stat; [ "$state" != Z ]; done"#;

#[test]
fn stale_sockets_and_reused_pids_harm_nothing() {
    let world = World::new();
    let scene = Scene::new(&world);
    let site = &scene.reviewed;
    site.add_files();
    scene.stop_all();

    // Each boot is a process namespace, which ends with its script.
    let boot = |script| {
        let user = &world.user;
        let unshare = site.project.command("unshare").by_root().args(["--pid", "--fork", "--mount-proc"]);
        let ids = [format!("--reuid={}", user.uid), format!("--regid={}", user.gid)];
        let shell = unshare.arg("setpriv").args(ids).args(["--clear-groups", "sh", "-c", script]);
        shell.env("HOME", &user.home).env("IMAGE", crate::engine::NESTED)
    };
    let last_pid = boot(FIRST_BOOT).ok().stdout;
    world.command("find").by_root().args([".local", "-type", "s"]).ok().prints("control.sock");
    assert_eq!(boot(SECOND_BOOT).env("LAST_PID", last_pid.trim()).ok().stdout, "nested\nnap\n");
    site.expect_no_loss();
    scene.stop_and_expect_no_leftover();
}
