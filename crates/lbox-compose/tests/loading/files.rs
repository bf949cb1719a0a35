//! Paths, `extends` and `include`.

use serde_json::json;

use crate::{Host, assert_has};

#[test]
fn paths_start_from_the_first_file() {
    let over = "
services:
  s:
    build: {context: .., dockerfile: D, additional_contexts: [a=a, b=docker-image://b]}
    env_file: [a, {path: b}]
    volumes: [../..:/a:cached, ~/.x:/b, named:/c, /d, {type: bind, source: e, target: /e}]
  git: {build: 'https://example.test/r.git#main'}
secrets: {a: {file: a}}
volumes: {a: {driver_opts: {o: bind, device: ./a}}, b: {driver_opts: {device: tmpfs}}}";
    let host = Host::default().with("q/r/c.yml", "name: n").with("over.yml", over).set("HOME", "/home/u");
    let bind = json!({"type": "bind", "source": "/p/q/r/e", "target": "/e"});
    let expected = json!({
        "name": "n",
        "services": {
            "s": {
                "build": {
                    "context": "/p/q",
                    "dockerfile": "D",
                    "additional_contexts": ["a=/p/q/r/a", "b=docker-image://b"],
                },
                "env_file": ["/p/q/r/a", {"path": "/p/q/r/b"}],
                "volumes": ["/p:/a:cached", "/home/u/.x:/b", "named:/c", "/d", bind],
            },
            "git": {"build": "https://example.test/r.git#main"},
        },
        "secrets": {"a": {"file": "/p/q/r/a"}},
        "volumes": {
            "a": {"driver_opts": {"o": "bind", "device": "/p/q/r/a"}},
            "b": {"driver_opts": {"device": "tmpfs"}},
        },
    });
    assert_eq!(host.load_all(&["q/r/c.yml", "over.yml"]), Ok(expected));
}

#[test]
fn a_folder_may_have_a_colon() {
    let host = Host::default().with("a:b/c.yml", "services: {s: {image: i, volumes: ['.:/w:ro']}}");
    let model = lbox_compose::load(&["/p/a:b/c.yml".into()], &host).expect("it loads");
    let mount = &model.services["s"].mounts[0];
    let source = lbox_compose::model::MountSource::Bind { path: "/p/a:b".into(), create: true };
    assert_eq!((&mount.source, mount.target.as_str(), mount.read_only), (&source, "/w", true));
}

#[test]
fn an_extended_file_keeps_its_own_folder() {
    let host = Host::new(
        "services:
           a: {extends: b, environment: [A=a], ports: !reset []}
           b: {extends: {file: lib/base.yml, service: b}, volumes: [./b:/b]}",
    )
    .with("lib/base.yml", "services: {b: {extends: {file: more/c.yml, service: c}, build: ., ports: [1]}}")
    .with("lib/more/c.yml", "services: {c: {volumes: [./c:/c], environment: {A: c, B: $B}}}\nvolumes: {v: }")
    .with(".env", "B=outer")
    .with("lib/more/.env", "B=inner");
    let tree = host.load();
    let volumes = ["/p/lib/more/c:/c", "/p/b:/b"];
    let a = json!({"build": "/p/lib", "volumes": volumes, "environment": {"A": "a", "B": "outer"}});
    assert_eq!(tree["services"]["a"], a);
    assert_eq!(tree["services"]["b"]["ports"], json!(["1"]));
    assert_eq!(tree.get("volumes"), None);
}

#[test]
fn a_tag_counts_against_the_extended_service_and_earlier_files() {
    let host = Host::new("services: {a: {ports: [1]}}")
        .with("over.yml", "services: {b: {ports: [2]}, a: {extends: b, ports: !override [3]}}");
    let tree = host.load_all(&["compose.yml", "over.yml"]).expect("it loads");
    assert_eq!(tree["services"]["a"], json!({"ports": ["3"]}));
}

#[test]
fn an_included_project_has_its_own_folder_and_variables() {
    let host = Host::new(
        "include:
           - db/c.yml
           - {path: [web/c.yml, web/over.yml], project_directory: site, env_file: [one.env, two.env]}
         \nservices: {db: {user: outer}, app: {image: '${B:-unset}'}}",
    )
    .with(".env", "A=outer")
    .with("db/c.yml", "name: db\nservices: {db: {build: {target: $A $B}, user: inner}}\nvolumes: {v: }")
    .with("db/.env", "A=inner\nB=inner")
    .with("web/c.yml", "services: {web: {build: ., user: a}}")
    .with("web/over.yml", "services: {web: {user: $B}}")
    .with("one.env", "B=1")
    .with("two.env", "B=${B}2");
    let services = json!({
        "db": {"build": {"context": "/p/db", "target": "outer inner"}, "user": "outer"},
        "web": {"build": "/p/site", "user": "12"},
        "app": {"image": "unset"},
    });
    assert_eq!(host.load(), json!({"services": services, "volumes": {"v": null}}));
}

#[test]
fn faults_are_named() {
    for (text, cause) in [
        ("services: {a: {extends: b}, b: {extends: c}, c: {extends: b}}", "extend each other: b -> c -> b"),
        ("services: {a: {extends: {file: b.yml, service: b}}}", "b of /p/b.yml -> a of /p/compose.yml"),
        ("services: {a: {extends: $SECRET}}", "/p/compose.yml has no such service"),
        ("services: {a: {extends: {file: b.yml}}}", "needs the name of a `service`"),
        ("services: {a: {extends: {service: b, fiel: b.yml}}}", "`extends` has no such key"),
        ("services: {a: {extends: {service: b, file: $SECRET}}}", ":1:44: there is no such file"),
        ("services: {a: {volumes: [~/a:/a]}}", "HOME has no value"),
        ("include: [b.yml]", "include each other: /p/compose.yml -> /p/b.yml -> /p/compose.yml"),
        ("include: b.yml", "must be a list"),
        ("include: [{env_file: a}]", "must be a path"),
        ("include: [oci://example.test/a]", "only local files"),
    ] {
        let other = "include: [x/../compose.yml]\nservices: {b: {extends: {file: compose.yml, service: a}}}";
        let error = Host::new(text).with("b.yml", other).set("SECRET", "s3cret").error();
        assert_has(&error, cause);
        assert!(!error.contains("s3cret"), "{error}");
    }
    assert_has(&Host::default().error(), "there is no Compose file /p/compose.yml");
}

#[test]
fn includes_cannot_multiply_for_ever() {
    let level = |n| format!("include: [{n}.yml, {n}.yml, {n}.yml]");
    let host = (0..25).fold(Host::new(&level(0)), |host, n| host.with(&format!("{n}.yml"), &level(n + 1)));
    assert_has(&host.with("25.yml", "{}").error(), "more than 256 files");
}

#[test]
fn an_included_projects_dotenv_fills_its_own_bare_names() {
    let db = "services: {db: {environment: {A: , B: , C: }}}\nsecrets: {key: {environment: A}}";
    let tree = Host::new("include: [db/compose.yml]\nservices: {app: {environment: [A]}}")
        .with("db/compose.yml", db)
        .with("db/.env", "A=own\nB=own")
        .set("B", "host")
        .load();
    assert_eq!(tree["services"]["db"]["environment"], json!({"A": "own", "B": "host", "C": null}));
    assert_eq!(tree["services"]["app"]["environment"], json!(["A"]));
    assert_eq!(tree["secrets"]["key"], json!({"content": "own"}));
}
