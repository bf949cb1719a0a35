use std::time::Duration;

use lbox_recipe::{Action, DEFAULT_PATH, Options};

use crate::{result, stage, strings};

#[test]
fn env_takes_both_forms_and_sees_only_earlier_instructions() {
    for (body, expected) in [
        (r#"ENV A=1 B="two words" C=a\ b D='$A' E="#, &["A=1", "B=two words", "C=a b", "D=$A", "E="][..]),
        ("env A all  the = rest", &["A=all  the = rest"]),
        ("ENV A=1\nENV A=2 B=$A", &["A=2", "B=1"]),
        ("ENV A=1 \\\n  # why\n\n  B=x=y", &["A=1", "B=x=y"]),
        ("ARG A=1\nENV B=$A$HOME", &["B=1/home/app"]),
        ("ENV A=1 \\", &["A=1"]),
        ("ENV A=b\\\\\nENV C=d", &["A=b\\", "C=d"]),
    ] {
        assert_eq!(stage(body).config.env[2..], *expected, "{body}");
    }
    assert_eq!(stage("ENV PATH=/opt:$PATH").config.env, ["PATH=/opt:/bin", "HOME=/home/app"]);
    assert_eq!(result("FROM scratch", &Options::default()).config.env, [format!("PATH={DEFAULT_PATH}")]);
}

#[test]
fn directives_count_only_at_the_top() {
    let env = |text| result(text, &Options::default()).config.env.split_off(1);
    assert_eq!(
        env("\u{feff}#check=skip=all\r\n# Escape = `\r\nFROM a\r\nENV A=c:\\ `\r\n B=`$x"),
        ["A=c:\\", "B=$x"]
    );
    assert_eq!(env("# a comment\n# escape=`\nFROM a\nENV A=`"), ["A=`"]);
}

#[test]
fn entrypoint_drops_only_an_inherited_cmd() {
    for (body, entrypoint, cmd) in [
        ("USER x", &[][..], &["serve"][..]),
        (r#"ENTRYPOINT ["e"]"#, &["e"], &[]),
        ("CMD [\"c\"]\nENTRYPOINT e $HOME", &["/bin/sh", "-c", "e $HOME"], &["c"]),
        ("SHELL [\"bash\", \"-ec\"]\nCMD ['c']", &[], &["bash", "-ec", "['c']"]),
        ("CMD []", &[], &[]),
    ] {
        let config = stage(body).config;
        assert_eq!((config.entrypoint, config.cmd), (strings(entrypoint), strings(cmd)), "{body}");
    }
}

#[test]
fn workdir_is_relative_to_the_last_and_belongs_to_the_user() {
    let stage = stage("WORKDIR a b/\nUSER 7:8\nWORKDIR ../$HOME\nWORKDIR /..");
    let folder = |path: &str, user: &str| Action::MakeFolder { path: path.into(), user: user.into() };
    let actions: Vec<_> = stage.steps.into_iter().map(|step| step.action).collect();
    assert_eq!(actions, [folder("/srv/a b", "app"), folder("/srv/home/app", "7:8")]);
    assert_eq!(stage.config.working_dir.as_deref(), Some("/"));
}

#[test]
fn metadata_reaches_the_configuration() {
    let config = stage(
        "ARG P=\"80 53/UDP\"\nEXPOSE $P 8000-8001 1:80\nVOLUME /b $HOME\nVOLUME [\"/a b\", \"/b\"]\n\
         STOPSIGNAL SIGRTMIN+3\nMAINTAINER A <a@b>\nLABEL \"a.b\"=\"c d\" e=$HOME",
    )
    .config;
    assert_eq!(config.exposed_ports, ["53/udp", "80/tcp", "8000/tcp", "8001/tcp"]);
    assert_eq!(config.volumes, ["/a b", "/b", "/home/app"]);
    assert_eq!(config.stop_signal.as_deref(), Some("SIGRTMIN+3"));
    assert_eq!(config.author.as_deref(), Some("A <a@b>"));
    assert_eq!((&*config.labels["a.b"], &*config.labels["e"]), ("c d", "/home/app"));
}

#[test]
fn healthcheck_has_three_forms() {
    let check = |body| stage(body).config.healthcheck.expect("a check");
    assert_eq!(check("HEALTHCHECK none").test, ["NONE"]);
    assert_eq!(check(r#"HEALTHCHECK CMD ["a", "b"]"#).test, ["CMD", "a", "b"]);
    let full = check("HEALTHCHECK --interval=1m30s --timeout=1.5s --start-period=0 --retries=3 CMD a || b");
    assert_eq!(full.test, ["CMD-SHELL", "a || b"]);
    assert_eq!(
        (full.interval, full.timeout),
        (Some(Duration::from_secs(90)), Some(Duration::from_millis(1500)))
    );
    assert_eq!((full.start_period, full.start_interval, full.retries), (None, None, Some(3)));
}
