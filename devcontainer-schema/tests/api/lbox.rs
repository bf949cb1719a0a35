use std::{env, fs};

use devcontainer_schema::{Desktop, Label, Lbox, Network, NetworkMode};
use serde_json::json;

use crate::{config, parse, with_image};

#[test]
fn the_committed_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/lbox.schema.json");
    let generated = format!("{:#}\n", Lbox::json_schema());
    if env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(path, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "lbox.schema.json is stale; regenerate it with `UPDATE_SCHEMA=1 cargo test -p devcontainer-schema`"
    );
}

/// The schema comes from the serde names, so this ties it to the reader.
#[test]
fn what_the_types_write_is_read_back() {
    for mode in [
        None,
        Some(NetworkMode::Open),
        Some(NetworkMode::Ask),
        Some(NetworkMode::Allowlist),
        Some(NetworkMode::None),
    ] {
        let lbox = Lbox {
            network: Network {
                mode,
                allow: vec!["example.com".into()],
                deny: vec!["example.org".into()],
                profiles: vec!["build".into()],
            },
            ssh_agent: Some(false),
            engine: Some(true),
            hidden: vec![".env".into()],
            read_only: vec!["/ci".into()],
            desktop: Desktop::ALL.map(|(_, server)| server).into(),
            devices: vec!["gpu".into()],
        };
        let read = config(json!({"customizations": {"lbox": lbox}})).metadata.customizations.lbox;
        assert_eq!(read, Some(lbox));
    }
}

#[test]
fn a_misspelt_restriction_is_an_error_in_files_and_labels() {
    for (lbox, hint) in [
        (json!({"netwrok": {"mode": "none"}}), "did you mean `network`?"),
        (json!({"network": {"Mode": "none"}}), "did you mean `mode`?"),
        (json!({"network": {"mode": "off"}}), "use one of `open`, `ask`, `allowlist`, `none`"),
        (json!({"network": "none"}), "write an object here"),
    ] {
        let text = with_image(json!({"customizations": {"lbox": lbox}}));
        assert_eq!(parse(&text).unwrap_err().hint().unwrap(), hint);
        assert_eq!(Label::parse("base", &text).unwrap_err().hint().unwrap(), hint);
    }
}
