//! The git guard's filesystem under strain: both sides at once, a greedy box, and sudden deaths.

use nix::sys::signal::Signal;

use super::{on_host, repository};
use crate::rig::{Process, Project, World, wait_until};

const GUARD: &str = "internal guard";

#[test]
fn the_host_and_the_box_work_at_once() {
    let world = World::new();
    each_side_sees_the_others_change_at_once(&world);
    both_sides_commit_at_once_and_lose_nothing(&world);
}

#[test]
fn the_guard_fails_closed() {
    let world = World::new();
    only_plain_data_reaches_the_host_and_greed_does_no_lasting_harm(&world);
    killing_the_guard_or_the_supervisor_ends_the_box_and_harms_no_repository(&world);
}

fn assert_sound(project: &Project) {
    assert_eq!(on_host(project, "git fsck --strict --no-dangling 2>&1"), "");
}

fn each_side_sees_the_others_change_at_once(world: &World) {
    let project = repository(world, "seen");
    project.lbox(["up"]).ok();
    assert_eq!(project.sh("stat -f -c %t .git").ok().stdout, "65735546\n", "it is not FUSE");

    // Rounds of the same size within one second, by renaming and in place, while the first file is mapped.
    let follow = r#"
import mmap, os, sys
first = open(".git/index", "rb")
mapped = mmap.mmap(first.fileno(), 0, prot=mmap.PROT_READ)
content = open("index.copy", "rb").read()
print("ready", flush=True)
for line in sys.stdin:
    read = lambda name: open(name).read() if os.path.exists(name) else "-"
    print(read(".git/refs/heads/a/b"), read(".git/FETCH_HEAD"), open(".git/index").read(), flush=True)
print("kept", mapped[:] == content, os.fstat(first.fileno()).st_size == len(content))
"#;
    on_host(&project, "cp .git/index index.copy");
    let mut reader = project.lbox(["exec", "--", "python3", "-c", follow]).spawn();
    reader.expect("ready");
    let git = project.path.join(".git");
    for round in 10..40 {
        let text = round.to_string();
        project.write(".git/FETCH_HEAD", &text);
        project.write(".git/index.lock", &text);
        std::fs::rename(git.join("index.lock"), git.join("index")).unwrap();
        let branch = if round % 3 == 0 {
            std::fs::remove_dir_all(git.join("refs/heads/a")).unwrap();
            "-"
        } else {
            project.write(".git/refs/heads/a/b", &text);
            &text
        };
        reader.send("\n");
        wait_until("an answer", || reader.stdout().matches('\n').count() == round - 8);
        assert_eq!(reader.stdout().lines().last().unwrap(), format!("{branch} {round} {round}"));
    }
    reader.wait().prints("kept True True");
}

fn both_sides_commit_at_once_and_lose_nothing(world: &World) {
    let project = repository(world, "busy");
    project.lbox(["up"]).ok();

    // `update-ref` moves the branch only from where it was, if locks hold and nothing stale is read.
    let commits = |side: &str, repack: &str| {
        format!(
            r#"set -e; touch {side}.ready; until [ -e box.ready ] && [ -e host.ready ]; do sleep 0.01; done
            for n in $(seq 30); do
                echo $n > {side}-$n
                until git add {side}-$n; do :; done
                until old=$(git rev-parse main); new=$(git commit-tree -p $old -m {side}-$n main:) &&
                    git update-ref -m {side}-$n refs/heads/main $new $old; do :; done
                [ $n != 15 ] || git repack {repack}
                [ $n != 20 ] || until git pack-refs --all; do :; done
            done"#
        )
    };
    let in_box = project.sh(&commits("box", "-q")).spawn();
    on_host(&project, &commits("host", "-dq"));
    let in_box = in_box.wait();
    assert_eq!(in_box.code, 0, "{}", in_box.stderr);

    let counts = "git rev-list --count main; git ls-files 'box-*' 'host-*' | wc -l; git reflog main | wc -l";
    assert_eq!(on_host(&project, counts), "61\n60\n61\n");
    assert_eq!(project.sh(counts).ok().stdout, "61\n60\n61\n");
    assert_sound(&project);
}

fn only_plain_data_reaches_the_host_and_greed_does_no_lasting_harm(world: &World) {
    let project = repository(world, "strained");
    on_host(&project, "echo mine > ~/outside; ln -s ~ .git/logs/home; ln ~/outside .git/logs/linked");
    project.lbox(["up"]).ok();

    let attempts = r#"
import errno, os, resource
os.chdir(".git")
def attempt(action, *arguments):
    try:
        action(*arguments)
        print("done", end=" ")
    except OSError as error:
        print(errno.errorcode[error.errno], end=" ")
attempt(os.makedirs, "logs/new")
attempt(open, "logs/new/file", "x")
attempt(os.link, "logs/new/file", "logs/new/same")
attempt(os.chown, "logs/new/file", 7, 7)
attempt(os.symlink, "../config", "logs/link")
attempt(os.mkfifo, "logs/pipe")
attempt(os.chmod, "logs/new/file", 0o4755)
attempt(os.open, "logs/setuid", os.O_CREAT, 0o4755)
attempt(open, "objects/info/alternates", "w")
attempt(open, "logs/linked", "w")
attempt(os.link, "config", "logs/config")
attempt(os.rename, "HEAD", "config")
attempt(os.rename, "logs/new", "refs/new")
attempt(open, "logs/home/outside")

# Where its own limit is the lower one, a child goes on while the parent holds what it has.
limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
held = []
while True:
    try:
        held.append(os.open("config", os.O_RDONLY))
    except OSError as error:
        if error.errno != errno.EMFILE:
            print(errno.errorcode[error.errno], end=" ")
            break
        if os.fork():
            os.wait()
            os._exit(0)
        while held:
            os.close(held.pop())
attempt(open, "index.lock", "x")
attempt(os.stat, "HEAD")
"#;
    project.write("attempts.py", attempts);
    assert_eq!(
        project.root_sh("python3 -u attempts.py").ok().stdout,
        "done done done done EPERM EPERM EPERM EPERM EPERM EPERM EXDEV EXDEV EXDEV ENOENT ENFILE ENFILE done "
    );
    assert_eq!(project.owner_of(".git/logs/new/file"), (world.user.uid, world.user.gid));
    assert_eq!(
        on_host(&project, "cat ~/outside; rm -r .git/logs/home .git/logs/linked .git/logs/new"),
        "mine\n"
    );
    // The kernel reports closed files in the background.
    wait_until("the descriptors to come back", || {
        std::fs::read_dir(format!("/proc/{}/fd", guard(world).pid)).unwrap().count() < 10
    });
    project.sh("git commit -q --allow-empty -m Second").ok();
    assert_sound(&project);
}

fn killing_the_guard_or_the_supervisor_ends_the_box_and_harms_no_repository(world: &World) {
    let project = repository(world, "killed");
    let config = project.read(".git/config");
    let busy = "for n in $(seq 100000); do
        date +%N > file; git add file; git commit -qm $n; git config core.pager $n; echo round $n
    done";

    for kills_supervisor in [false, true] {
        project.lbox(["up"]).ok();
        let writer = project.sh(busy).spawn();
        writer.expect("round 3");
        let guard = guard(world);
        Process { pid: if kills_supervisor { guard.parent } else { guard.pid }, ..guard }
            .signal(Signal::SIGKILL);

        assert_ne!(writer.wait().code, 0);
        wait_until("the box to end", || world.processes_with("lbox internal").is_empty());
        assert_eq!(project.read(".git/config"), config);
        assert_sound(&project);
        // As after any git that was killed.
        on_host(&project, "find .git -name '*.lock' -delete; git commit -q --allow-empty -m Host");
    }
    project.sh("git config user.name Again && git commit -q --allow-empty -m Again").ok();
    assert_eq!(on_host(&project, "git log -1 --format=%an"), "Again\n");
}

fn guard(world: &World) -> Process {
    world.processes_with(GUARD).pop().expect("no guard runs")
}
