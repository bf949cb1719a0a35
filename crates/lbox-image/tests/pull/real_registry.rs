//! Pulls from Debian's `docker-registry`.

use serde_json::json;

use crate::support::*;

#[test]
fn an_image_on_localhost_is_pulled_by_tag_and_by_digest() {
    let (user, content) = (User::new(), Content::sample());
    let registry = Registry::start(&user, json!(null));
    registry.push(&content);
    let name = format!("localhost:{}/base", registry.port);

    user.assert_failed(user.pull(&format!("{name}:other")), "has no such image");
    let image = user.pull(&name).unwrap();
    assert_eq!(std::fs::read(image.layers[0].join("hello")).unwrap(), b"world");
    assert_eq!(user.pull(&format!("{name}@{}", digest(&content.0["latest"]))).unwrap().id, image.id);
}

#[test]
fn a_password_opens_a_private_registry() {
    let user = User::new();
    let registry = Registry::private(&user);
    registry.push(&Content::sample());
    let host = format!("127.0.0.1:{}", registry.port);

    user.assert_failed(user.pull(&format!("{host}/base")), "denied access without credentials");
    user.write(".docker/config.json", json!({"auths": {&host: {"auth": LOGIN}}}).to_string());
    assert!(user.pull(&format!("{host}/base")).unwrap().layers[0].join("hello").exists());
}
