use lbox_recipe::{Access, Mount, Network, Sharing, Tree};

use crate::{last_run, stage};

#[test]
fn the_shell_gets_the_line_as_written() {
    for (body, script) in [
        ("RUN echo $HOME # too", "echo $HOME # too"),
        ("RUN a \\ \t\n# gone\n\n  b\\\nc", "a   bc"),
        ("RUN [ -f x ]", "[ -f x ]"),
        ("RUN echo '<<A' $((1 << 2)) <<<b", "echo '<<A' $((1 << 2)) <<<b"),
        ("RUN <<EOF\n# kept\na $HOME \\\n\nEOF", "# kept\na $HOME \\\n\n"),
        ("RUN <<-'EOF'\r\n\t\ta\r\n\tEOF\r\n", "a\n"),
        ("RUN cat << EOF > f\nFROM x\n EOF\nEOF", "cat << EOF > f\nFROM x\n EOF\nEOF"),
        ("RUN a <<A && \\\n b 3<<-\"B\"\n1\nA\n\t2\n\tB", "a <<A &&  b 3<<-\"B\"\n1\nA\n\t2\nB"),
    ] {
        assert_eq!(last_run(stage(body)).argv, ["/bin/sh", "-c", script], "{body}");
    }
}

#[test]
fn a_step_knows_its_surroundings_and_its_line() {
    let stage = stage("\n# why\nRUN --network=none --security=insecure \\\n[\"a\", \"$HOME\"]");
    assert_eq!(stage.steps[0].origin.place, "Dockerfile:4");
    let run = last_run(stage);
    assert_eq!(run.argv, ["a", "$HOME"]);
    assert_eq!((&*run.user, &*run.directory, &*run.env["HOME"]), ("app", "/srv", "/home/app"));
    assert_eq!((run.network, run.privileged), (Network::None, true));
}

#[test]
fn a_heredoc_with_a_shebang_is_a_program() {
    for (name, target) in [("EOF", "/dev/pipes/EOF"), ("../..", "/dev/pipes/script")] {
        let run = last_run(stage(&format!("RUN <<{name}\n#!/bin/awk -f\n{name}")));
        assert_eq!(run.argv[2], target);
        assert_eq!(run.mounts, [Mount::Script { target: target.into(), text: "#!/bin/awk -f\n".into() }]);
    }
}

#[test]
fn mounts_have_dockers_defaults() {
    let access = |uid, mode| Access { uid, gid: 0, mode };
    let bind = |source: &str, target: &str, writable| Mount::Bind {
        from: Tree::Context(String::new()),
        source: source.into(),
        target: target.into(),
        writable,
    };
    let cache = |id: &str, sharing, access| Mount::Cache {
        id: id.into(),
        target: "/home/app/c".into(),
        read_only: false,
        sharing,
        seed: None,
        access,
    };
    let secret = |target: Option<&str>, variable: Option<&str>, required| Mount::Secret {
        id: "key".into(),
        target: target.map(Into::into),
        variable: variable.map(Into::into),
        required,
        access: access(0, 0o400),
    };
    for (written, mount) in [
        ("target=.", bind("/", "/srv", false)),
        ("src=a", bind("/a", "/srv", false)),
        (r#"type=bind,src=../a,\"dst=/b,c\",rw"#, bind("/a", "/b,c", true)),
        ("type=cache,target=$HOME/c/", cache("/home/app/c", Sharing::Shared, access(0, 0o755))),
        (
            "type=cache,id=i,dst=$HOME/c,sharing=locked,uid=5,mode=700",
            cache("i", Sharing::Locked, access(5, 0o700)),
        ),
        ("type=tmpfs,target=/t,size=1k", Mount::Tmpfs { target: "/t".into(), size: Some(1024) }),
        ("type=secret,id=key", secret(Some("/run/secrets/key"), None, false)),
        ("type=secret,target=/a/key,required", secret(Some("/a/key"), None, true)),
        ("type=secret,id=key,env=KEY", secret(None, Some("KEY"), false)),
    ] {
        assert_eq!(last_run(stage(&format!("RUN --mount={written} a"))).mounts, [mount], "{written}");
    }
    assert_eq!(last_run(stage("RUN --mount=type=ssh a")).env["SSH_AUTH_SOCK"], "/run/buildkit/ssh_agent.0");
}
