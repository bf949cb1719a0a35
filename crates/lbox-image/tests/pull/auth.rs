//! Where credentials come from, and where they go.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

fn is_logged_in(request: &Request) -> bool {
    request.header("authorization") == Some(&format!("Basic {LOGIN}"))
}

fn has_credentials(request: &Request) -> bool {
    request.header("authorization").is_some()
}

fn basic(serve: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
    let challenge = || Reply::status(401).header("www-authenticate", "Basic realm=\"x\"");
    Server::new(move |request| if is_logged_in(request) { serve(request) } else { challenge() })
}

fn private() -> Server {
    basic(|request| Content::sample().serve(request))
}

/// A registry whose token server gives a token to the requests that `accept` likes.
fn bearer(accept: fn(&Request) -> bool) -> Server {
    let tokens = Server::new(move |request| {
        let scoped = format!("{}{}", request.target, request.body)
            .contains("service=s&scope=repository%3Abase%3Apull");
        if scoped && accept(request) { Reply::ok(r#"{"access_token": "t"}"#) } else { Reply::status(401) }
    });
    let challenge = format!(r#"Bearer realm="http://{}/token",service="s""#, tokens.host());
    Server::new(move |request| match request.header("authorization") {
        Some("Bearer t") => Content::sample().serve(request),
        _ => Reply::status(401).header("www-authenticate", &challenge),
    })
}

fn log_in(user: &User, file: &str, key: &str) {
    user.write(file, json!({"auths": {key: {"auth": LOGIN}}}).to_string());
}

#[test]
fn each_credential_file_is_read() {
    let server = private();
    for (variable, file, key) in [
        (None, ".docker/config.json", format!("https://{}/v1/", server.host())),
        (None, ".config/containers/auth.json", server.image()),
        (Some(("DOCKER_CONFIG", "d")), "d/config.json", server.host()),
        (Some(("REGISTRY_AUTH_FILE", "f")), "f", server.host()),
        (Some(("XDG_RUNTIME_DIR", "r")), "r/containers/auth.json", server.host()),
    ] {
        let mut user = User::new();
        if let Some((name, path)) = variable {
            user.set(name, user.home.join(path));
        }
        log_in(&user, file, &format!("{}/bas", server.host()));
        user.assert_failed(user.pull(&server.image()), "denied access without credentials");
        log_in(&user, file, &key);
        user.pull(&server.image()).unwrap();
    }
}

#[test]
fn tokens_are_fetched_anonymously_by_password_and_by_identity_token() {
    User::new().pull(&bearer(|request| !has_credentials(request)).image()).unwrap();

    let (user, server) = (User::new(), bearer(is_logged_in));
    user.assert_failed(user.pull(&server.image()), "denied access without credentials");
    log_in(&user, ".docker/config.json", &server.host());
    user.pull(&server.image()).unwrap();

    let server = bearer(|request| request.method == "POST" && request.body.ends_with("refresh_token=a%26b"));
    let user = User::new();
    log_in(&user, ".docker/config.json", &server.host());
    user.assert_failed(user.pull(&server.image()), "denied access with your credentials");
    user.write(
        ".docker/config.json",
        json!({"auths": {server.host(): {"identitytoken": "a&b"}}}).to_string(),
    );
    user.pull(&server.image()).unwrap();
}

#[test]
fn helpers_are_asked_and_a_broken_one_is_a_warning() {
    let (mut user, server) = (User::new(), private());
    let answer = r#"{"Username": "me", "Secret": "secret"}"#;
    let script =
        format!("#!/bin/sh\nread -r host\n[ \"$1 $host\" = 'get {}' ] && echo '{answer}'", server.host());
    let helper = user.write("bin/docker-credential-mine", script);
    fs::set_permissions(&helper, Permissions::from_mode(0o755)).unwrap();
    let links = tempfile::tempdir().unwrap();
    user.set("PATH", links.path());
    user.write(".docker/config.json", json!({"credsStore": "mine"}).to_string());
    user.pull(&Server::of(Content::sample()).image()).unwrap();
    assert_eq!(user.events.with("cannot run docker-credential-mine"), 1);

    // The home's name has a colon, which PATH cannot hold.
    std::os::unix::fs::symlink(&helper, links.path().join("docker-credential-mine")).unwrap();
    user.pull(&server.image()).unwrap();
    let own = json!({"credsStore": "absent", "credHelpers": {server.host(): "mine"}});
    user.write(".docker/config.json", own.to_string());
    user.pull(&server.image()).unwrap();
}

#[test]
fn credentials_do_not_follow_a_redirect() {
    let challenging = private();
    let open = Server::of(Content::sample());
    for (storage, works) in [(open, true), (challenging, false)] {
        let host = storage.host();
        let server = basic(move |request| {
            Reply::status(307).header("location", &format!("http://{host}{}", request.target))
        });
        let user = User::new();
        log_in(&user, ".docker/config.json", &server.host());

        assert_eq!(user.pull(&server.image()).is_ok(), works);
        assert!(server.count(is_logged_in) > 0 && storage.count(|_| true) > 0);
        assert_eq!(storage.count(has_credentials), 0);
    }
}

#[test]
fn a_mirror_gets_only_its_own_credentials() {
    let (mut user, origin, mirror) = (User::new(), private(), private());
    user.registries.mirrors.insert(origin.host(), vec![format!("{}/cache", mirror.host())]);
    log_in(&user, ".docker/config.json", &origin.host());
    user.pull(&origin.image()).unwrap();
    assert_eq!((mirror.count(has_credentials), user.events.with("skipping the mirror")), (0, 1));

    let before = origin.count(|_| true);
    log_in(&user, ".docker/config.json", &mirror.host());
    let image = user.pull(&origin.image()).unwrap();
    assert_eq!(origin.count(|_| true), before);
    assert!(
        mirror.count(|request| is_logged_in(request) && request.target.starts_with("/v2/cache/base/")) > 0
    );
    assert_eq!(image.references, [origin.image().parse().unwrap()]);
}
