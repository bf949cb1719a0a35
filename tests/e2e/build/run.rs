//! `RUN`: what a step sees, what it leaves behind, and what it cannot reach.

use super::{build, configure_build, in_result, on_busybox, with_dockerfile};
use crate::containment::WITH_A_KEY_AND_A_DESCRIPTOR;
use crate::rig::*;

/// Sets `build.options`, and builds with all that they ask for granted.
fn build_with(project: &Project, options: &[&str]) -> Run {
    configure_build(project, json!({ "options": options }));
    build(project).arg("--trust")
}

#[test]
fn a_step_has_its_user_and_folder_and_no_input_and_ends_with_its_command() {
    let world = World::new();
    let steps = r#"
RUN id -u > /tmp/root; echo $HOME ${USER-none} $(umask) >> /tmp/root; cat; sleep 4321 &
USER dev
WORKDIR /home/dev/work
RUN echo $(id -un) $HOME $PWD > seen; echo fine > /dev/stderr; ! pidof sleep
USER 4242:7
RUN echo $(id -u):$(id -g) $HOME > /tmp/number"#;
    let project = on_busybox(&world, "app", steps);
    build(&project).stdin("not for the step").ok();
    assert!(world.processes_with("4321").is_empty() && world.processes_with("internal gateway").is_empty());
    assert_eq!(
        in_result(&project, "cat /tmp/root /home/dev/work/seen /tmp/number; stat -c %u:%g /tmp/number"),
        "0\n/root none 0022\ndev /home/dev /home/dev/work\n4242:7 /\n4242:7\n"
    );
}

#[test]
fn a_step_that_cannot_start_says_why() {
    let world = World::new();
    for (steps, cause) in [
        ("USER nobody-here\nRUN true", "no user \"nobody-here\""),
        ("USER 70000\nRUN true", "ids end at 65535"),
        ("RUN [\"no-such-program\"]", "command not found"),
        ("RUN --mount=type=secret,id=token,required true", "--secret id=token"),
        ("RUN --mount=type=ssh,required true", "--ssh default"),
        ("RUN --mount=type=tmpfs,target=/proc/x true", "which lbox provides"),
        ("RUN --mount=type=cache,target=/x,uid=70000 true", "ids end at 65535"),
        (&format!("RUN --mount=from={BUSYBOX},source=/absent,target=/x true"), "cannot mount /absent"),
    ] {
        build(&on_busybox(&world, "app", steps)).fails().says(cause);
    }
}

#[test]
fn options_and_privileges_reach_the_step() {
    let world = World::new();
    let steps = "
RUN [ $(ulimit -n) = 77 ] && grep 'shm .*size=5120k' /proc/mounts && grep '192.0.2.9.named' /etc/hosts
RUN --security=insecure mount -t tmpfs none /tmp && ip link set eth0 down
RUN ! mount -t tmpfs none /tmp && ip link show eth0 | grep ,UP";
    let project = on_busybox(&world, "app", steps);
    build_with(&project, &["--ulimit=nofile=77", "--shm-size=5m", "--add-host=named:192.0.2.9"]).ok();
}

#[test]
fn a_layer_holds_only_what_the_step_did() {
    let world = World::new();
    let layer =
        Layer::new().folder("etc").mode(0o751).owner(3, 4).symlink("etc/resolv.conf", "../run/absent");
    let layer = layer.folder("odd").mode(0o2710).owner(5, 6).symlink("link", "odd");
    let image = world.image(BUSYBOX).layer(layer).push("odd").reference;
    let list = "find . -exec stat -c '%N %a %u:%g' {} + | sort";
    let dockerfile = format!(
        r#"FROM {image} AS changed
RUN --mount=type=cache,target=/link/deep/cache --mount=type=tmpfs,target=/scratch \
    --mount=type=secret,id=token --mount=target=/context,rw \
    touch /odd/new /etc/new /odd/deep/cache/x /scratch/x /context/x && echo x >> /etc/hosts
FROM {BUSYBOX}
RUN --mount=from={image},target=/before --mount=from=changed,target=/after \
    (cd /before; {list}) > /1; (cd /after; {list}) > /2; diff -U0 /1 /2 | grep '^[-+]\.' > /difference"#
    );
    let project = with_dockerfile(&world, "app", &dockerfile);
    build_with(&project, &["--secret", "id=token,src=Dockerfile"]).ok();
    assert_eq!(in_result(&project, "cat /difference"), "+./etc/new 644 0:0\n+./odd/new 644 0:6\n");
}

#[test]
fn bind_mounts_are_read_only_or_forget_what_is_written() {
    let world = World::new();
    let dockerfile = format!(
        "FROM {BUSYBOX} AS first
RUN mkdir /made && echo stage > /made/file
FROM {BUSYBOX}
RUN --mount=from=first,source=/made,target=/s,rw --mount=target=/c,rw echo x > /s/file && echo x > /c/note
RUN --mount=from=first,source=/made/file,target=/s --mount=target=/c --mount=type=tmpfs,target=/t,size=4096 \\
    cat /s /c/note > /seen && ! touch /s && ! touch /c/note && [ ! -e /c/ignored ] && ! cp /bin/busybox /t"
    );
    let project = with_dockerfile(&world, "app", &dockerfile);
    for (name, content) in [("note", "context\n"), ("ignored", ""), (".dockerignore", "ignored")] {
        project.write(name, content);
    }
    assert_eq!(in_result(&project, "cat /seen"), "stage\ncontext\n");
    assert_eq!(project.read("note"), "context\n");
}

#[test]
fn a_cache_outlives_its_build_and_belongs_to_one_project() {
    let world = World::new();
    let count = |name: &str, word: &str| {
        let mount = format!("--mount=type=cache,target=/c,uid=1000,mode=0700,from={BUSYBOX},source=/etc");
        let step =
            format!("echo {word} >> /c/log && (stat -c '%u %a' /c; ls /c/passwd; cat /c/log) > /tmp/seen");
        in_result(&on_busybox(&world, name, &format!("USER 1000\nRUN {mount} {step}")), "cat /tmp/seen")
    };
    assert_eq!(count("app", "one"), "1000 700\n/c/passwd\none\n");
    assert_eq!(count("app", "two"), "1000 700\n/c/passwd\none\ntwo\n");
    assert_eq!(count("other", "three"), "1000 700\n/c/passwd\nthree\n");
    on_busybox(&world, "app", "").lbox(["rm", "--volumes"]).ok().says("cache mounts");
    assert_eq!(count("app", "four"), "1000 700\n/c/passwd\nfour\n");
}

/// Two stages that differ only in `$ME` and `$OTHER`, and a third that needs both.
fn side_by_side(step: &str) -> String {
    format!(
        "FROM {BUSYBOX} AS a\nENV ME=a OTHER=b\nRUN {step}\nFROM {BUSYBOX} AS b\nENV ME=b OTHER=a\nRUN {step}\n\
         FROM a\nCOPY --from=b /etc/passwd /b\n"
    )
}

#[test]
fn steps_that_run_at_once_have_their_own_ports_and_share_caches_as_asked() {
    let world = World::new();
    let _server = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), "public"));
    let together = format!(
        "--mount=type=cache,target=/shared --mount=type=cache,target=/private,sharing=private \
         httpd -p 8000 && touch /private/$ME /shared/$ME && until [ -e /shared/$OTHER ]; do sleep 0.01; done \
         && [ $(ls /private) = $ME ] && wget -qO- {PUBLIC_ADDRESS}"
    );
    build(&with_dockerfile(&world, "together", &side_by_side(&together))).ok();

    let in_turn = "--mount=type=cache,target=/c,sharing=locked mkdir /c/busy && sleep 0.2 && rmdir /c/busy";
    build(&with_dockerfile(&world, "in-turn", &side_by_side(in_turn))).ok();
}

#[test]
fn a_secret_reaches_its_step_and_never_the_disk() {
    let world = World::new();
    let steps = "
RUN --mount=type=secret,id=token --mount=type=secret,id=token,env=TOKEN --mount=type=secret,id=absent \\
    (stat -c '%n %a %u' /run/secrets/*; rev /run/secrets/token; echo; echo $TOKEN | rev) | grep . > /seen
RUN [ ! -e /run/secrets ] && [ -z \"$TOKEN\" ]";
    let project = on_busybox(&world, "app", steps);
    project.write("token", "canary-secret");
    build_with(&project, &["--secret", &format!("id=token,src={}/token", project.path.display())]).ok();
    assert_eq!(in_result(&project, "cat /seen"), "/run/secrets/token 400 0\nterces-yranac\nterces-yranac\n");

    let search =
        |text| Run::new("grep").args(["-rlF", text]).arg(world.user.home.join(".local")).output().stdout;
    assert_eq!(search("canary-secret"), "");
    assert_ne!(search("terces-yranac"), "", "the search sees what a step wrote");
}

#[test]
fn an_ssh_mount_leads_to_the_confirming_agent_only_when_asked_for() {
    let world = World::new();
    let socket = world.user.home.join("agent.sock");
    let _agent = world.command("ssh-agent").args(["-D", "-a"]).arg(&socket).spawn();
    wait_until("the agent", || socket.exists());
    let add = "ssh-keygen -q -t ed25519 -N '' -C laptop -f laptop && ssh-add laptop";
    world.command("sh").args(["-c", add]).env("SSH_AUTH_SOCK", &socket).ok();

    // The user's own agent would sign, and would drop its keys.
    let steps = "RUN --mount=type=ssh ssh-add -L > /key && ! ssh-add -T /key && ! ssh-add -D\n\
                 RUN [ -z \"$SSH_AUTH_SOCK\" ]";
    let project = with_dockerfile(&world, "app", &format!("FROM {DEBIAN}\n{steps}"));
    build(&project).env("SSH_AUTH_SOCK", &socket).fails().says("connecting to agent");
    build_with(&project, &["--ssh", "default"]).env("SSH_AUTH_SOCK", &socket).ok();
}

#[test]
fn the_network_policy_binds_a_build() {
    let world = World::new();
    let host = Server::http(("127.0.0.1", 8000), "host");
    let public = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), "public"));
    world.dns.add("public.example.org", PUBLIC_ADDRESS);
    let with_step = |step: &str| on_busybox(&world, "app", &format!("RUN {step}"));

    build(&with_step(&format!("--network=none wget -qO- {PUBLIC_ADDRESS}"))).fails().says("unreachable");
    build(&with_step("--network=none httpd -p 80 -h /etc && wget -qO- 127.0.0.1/passwd")).ok();
    assert_eq!(public.connections(), 0);
    build(&with_step("wget -qO- public.example.org")).ok();
    assert_eq!(public.connections(), 1);

    build(&with_step("--network=host wget -qO- 127.0.0.1:8000")).arg("--trust").fails();
    let project = with_step("wget -qO- host.lbox.internal:8000");
    build(&project).fails().says("lbox net allow host:8000");
    assert_eq!(host.connections(), 0);
    project.lbox(["net", "allow", "host:8000"]).ok();
    build(&project).ok();
    assert_eq!(host.connections(), 1);
}

#[test]
fn p3_p8_no_symlink_leads_a_step_or_its_mounts_to_the_host() {
    let world = World::new();
    let outside = world.user.home.join("outside");
    world.user.write(&outside.join("passwd"), "root:x:0:0::/:/bin/sh\ncanary:x:1000:1000::/:/bin/sh\n");
    let look = || Run::new("find").arg(&outside).args(["-printf", "%P %s %U %m %C@\n"]).ok().stdout;
    let before = look();
    let (folder, file) = (outside.to_str().unwrap(), &*format!("{}/passwd", outside.display()));
    let climbing = &*format!("../../../../../../../../..{folder}");
    let links = [
        &[("proc", folder), ("sys", climbing), ("dev", folder), (".lbox", folder), ("data", climbing)][..],
        &[("dev/null", file), ("etc/passwd", file), ("etc/hosts", file), ("data", folder)],
        &[("etc", folder), ("data", climbing)],
    ];
    for (number, links) in links.into_iter().enumerate() {
        let layer = links.iter().fold(Layer::new(), |layer, (name, target)| layer.symlink(name, target));
        let image = world.image(BUSYBOX).layer(layer).push(&format!("links-{number}")).reference;
        let with_steps = |steps: &str| with_dockerfile(&world, "app", &format!("FROM {image}\n{steps}"));
        let step = "RUN --mount=type=cache,target=/data/cache echo x > /dev/null && echo x >> /etc/hosts \
                    && touch /data/made /data/cache/made && [ -c /dev/null ] && ! grep -rs canary /etc/ /data/";
        build(&with_steps(step)).ok();
        build(&with_steps("USER canary\nRUN true")).fails().says("no user");
        for mount in ["type=bind", "type=cache"] {
            let step = format!("RUN --mount={mount},from={image},source=/data,target=/x true");
            build(&with_steps(&step)).fails().says("cannot mount /data");
        }
    }

    let project = on_busybox(&world, "app", "RUN --mount=source=link,target=/x,rw grep -r canary /x/");
    project.command("ln").args(["-s", folder, "link"]).ok();
    assert!(!build(&project).fails().stderr.contains("canary:x"));
    assert_eq!(look(), before);
    world.command("touch").arg(file).ok();
    assert_ne!(look(), before, "the user, and so lbox, could have changed it");
}

#[test]
fn p4_a_step_inherits_nothing_and_is_confined_as_a_box_is() {
    let world = World::new();
    let look = "ls -l /proc/self/fd/; env; cat /proc/1/environ /proc/keys /proc/self/status; true";
    let steps = format!(
        "RUN ({look}) > /seen 2>&1\nRUN ! touch /.lbox/lbox && ! echo > /dev/tty && grep ' /proc/sys proc ro' /proc/mounts"
    );
    let project = on_busybox(&world, "app", &steps);
    let with_canaries = |words: &[&str]| {
        let caller = project.command("python3").args(["-c", WITH_A_KEY_AND_A_DESCRIPTOR]);
        caller.args(words).env("SECRET", "canary-variable")
    };
    let outside = with_canaries(&["sh", "-c", look]).ok();
    outside.prints("canary-descriptor").prints("canary-variable").prints("canary-key");
    let mut terminal = with_canaries(&["lbox", "build"]).terminal();
    assert_eq!(terminal.wait(), 0, "{}", terminal.text());

    let seen = in_result(&project, "cat /seen");
    assert!(!seen.contains("canary"), "{seen}");
    for line in ["Groups:\t0 \n", "Seccomp:\t2\n", "CapBnd:\t00000000800405fb\n"] {
        assert!(seen.contains(line), "{seen}");
    }
}
