//! Pushes, and what comes back from them.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use lbox_image::{Config, Healthcheck, import_cache};
use rustix::fs::{XattrFlags, setxattr};
use serde_json::json;

use crate::support::*;

const EVERY_KIND: &str = r#"
    long=$(printf %0120d 0)
    mkdir -p opaque "$long/$long"
    echo text > "$long/$long/file"; ln "$long/$long/file" linked; ln -s "$long/$long/file" symlink
    touch "$(printf 'odd\n\377')" able setuid; mkfifo fifo; mknod gone c 0 0; ln gone also-gone
    chown -hR 1:1 .; chown 1001:51 setuid; chmod 4750 setuid; chmod 1777 opaque
    find . -exec touch -h -d @1000000000 {} +"#;

fn listing(layer: &Path) -> Vec<u8> {
    let script = r"find . -mindepth 1 -type c -printf '%p gone\n' -o -printf '%p %y %m %U:%G %n %l %Ts\n' | sort
        find . -type f -exec sha256sum {} + | sort";
    Command::new("sh").args(["-c", script]).current_dir(layer).output().unwrap().stdout
}

fn every_field() -> Config {
    let (text, list) = (|text: &str| Some(text.to_owned()), |text: &str| vec![text.to_owned()]);
    let interval = Some(Duration::from_millis(1500));
    Config {
        user: text("dev"),
        env: list("A=b"),
        entrypoint: list("/start"),
        cmd: list("now"),
        working_dir: text("/work"),
        labels: [("a".into(), "b".into())].into(),
        volumes: list("/data"),
        stop_signal: text("SIGINT"),
        exposed_ports: list("80/tcp"),
        on_build: list("RUN true"),
        shell: Some(list("/bin/bash")),
        healthcheck: Some(Healthcheck {
            test: list("NONE"),
            interval,
            retries: Some(2),
            ..Default::default()
        }),
        author: text("The team"),
    }
}

#[test]
fn a_pushed_image_comes_back_the_same() {
    let (user, other) = (User::new(), User::new());
    let registry = Registry::start(&user, json!(null));
    let name = format!("localhost:{}/app", registry.port);
    let step = user.step("all", EVERY_KIND);
    let capability = [1, 0, 0, 3, 10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0];
    let xattrs = [
        ("able", "security.capability", &capability[..]),
        ("able", "user.note", b"a\nb"),
        ("opaque", "user.overlay.opaque", b"y"),
    ];
    for (file, name, value) in xattrs {
        setxattr(step.layer.join(file), name, value, XattrFlags::empty()).unwrap();
    }
    let image = user.add_built(&[], &every_field(), &[step]);
    let digest = user.push(&image, &name).unwrap();

    let pulled = other.pull(&format!("{name}@{digest}")).unwrap();
    assert_eq!(pulled.config, every_field());
    let [sent, received] =
        [&image, &pulled].map(|image| listing(&image.layers[0]).escape_ascii().to_string());
    assert!(sent.contains("./setuid f 4750 1001:51 1"), "{sent}");
    assert_eq!(sent, received);
    for (file, name, value) in xattrs {
        assert_eq!(xattr(&pulled.layers[0].join(file), name).unwrap(), value);
    }
}

#[test]
fn only_what_the_registry_lacks_is_sent() {
    let user = User::new();
    let registry = Registry::private(&user);
    registry.push(&Content::sample());
    let host = format!("localhost:{}", registry.port);
    let login = user.write(".docker/config.json", json!({"auths": {&host: {"auth": LOGIN}}}).to_string());
    let base = user.pull(&format!("{host}/base")).unwrap();
    let image = user.add_built(&base.layers, &base.config, &[user.step("a", "touch a")]);

    let before = user.events.with("started");
    for name in ["app:1", "app:2", "neighbour"] {
        user.push(&image, &format!("{host}/{name}")).unwrap();
    }
    assert_eq!(user.events.with("started"), before + 1);
    assert_eq!(user.pull(&format!("{host}/app:2")).unwrap().layers[0], base.layers[0]);

    // A registry that has never seen the base gets it from the store.
    let elsewhere = Registry::start(&user, json!(null));
    let (name, other) = (format!("localhost:{}/app", elsewhere.port), User::new());
    user.push(&image, &name).unwrap();
    assert_eq!(listing(&other.pull(&name).unwrap().layers[0]), listing(&base.layers[0]));

    std::fs::remove_file(login).unwrap();
    let refused = user.push(&image, &format!("{host}/app")).unwrap_err();
    assert!(refused.message.contains("denied access without credentials"), "{refused:?}");
}

#[test]
fn a_token_is_asked_for_pushing() {
    let tokens =
        Server::new(|request| match request.target.ends_with("scope=repository%3Abase%3Apull%2Cpush") {
            true => Reply::ok(r#"{"token": "t"}"#),
            false => Reply::status(401),
        });
    let challenge = format!(r#"Bearer realm="http://{}/token""#, tokens.host());
    let server = Server::new(move |request| match request.header("authorization") {
        Some("Bearer t") => Reply::status(200),
        _ => Reply::status(401).header("www-authenticate", &challenge),
    });
    let user = User::new();
    user.push(&user.add_built(&[], &Config::default(), &[]), &server.image()).unwrap();
    assert_eq!(server.count(|request| request.method == "PUT" && request.body.contains("layers")), 1);
}

#[test]
fn a_file_named_like_a_whiteout_is_not_pushed() {
    let (user, server) = (User::new(), Server::new(|_| Reply::status(404)));
    let image = user.add_built(&[], &Config::default(), &[user.step("a", "touch .wh.etc")]);
    let refused = user.push(&image, &server.image()).unwrap_err();
    assert!(refused.message.contains("cannot pack /.wh.etc") && refused.hint.is_some(), "{refused:?}");
}

#[test]
fn the_steps_of_a_pushed_image_fill_one_scope() {
    let (user, other) = (User::new(), User::new());
    let registry = Registry::start(&user, json!(null));
    let name = format!("localhost:{}/app", registry.port);
    let steps = [user.step("empty", "true"), user.step("a", "touch a"), user.step("also empty", "true")];
    user.push(&user.add_built(&[], &Config::default(), &steps), &name).unwrap();

    let import =
        |name: &str| import_cache(&other.store, &other.source(name).unwrap(), "mine", &other.events).unwrap();
    assert_eq!((import(&name), import(&name)), (3, 0));
    let find = |scope, key, parent: Option<&Path>| {
        Some(other.store.builds().find_imported(scope, key, parent)?.path)
    };
    let first = find("mine", "empty", None).unwrap();
    let second = find("mine", "a", Some(&first)).unwrap();
    assert!(second.join("a").exists());
    assert_ne!(find("mine", "also empty", Some(&second)).unwrap(), first);
    assert_eq!((find("project", "empty", None), find("mine", "a", None)), (None, None));

    let own = other.step("empty", "true").layer;
    import_cache(&other.store, &other.source(&name).unwrap(), "project", &other.events).unwrap();
    assert_eq!(other.store.builds().find("project", "empty").unwrap().path, own);

    assert_eq!(import(&Server::of(Content::sample()).image()), 0);
    assert_eq!(other.events.with("not pushed by lbox"), 1);
}
