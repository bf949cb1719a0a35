use devcontainer_schema::{Mount, MountKind};
use serde_json::json;

use crate::config;

fn bind(source: &str, target: &str) -> Mount {
    Mount { kind: MountKind::Bind, source: Some(source.into()), target: target.into(), ..Mount::default() }
}

#[test]
fn every_spelling_gives_the_same_mount() {
    let mounts = json!([
        "type=bind,source=/a,target=/b,readonly",
        "src=/a,dst=/b,type=bind,ro=true",
        "Type=BIND, src=/a, destination=/b, ro=1,",
        r#""type=bind","src=/a",dest=/b,rw=false"#,
        {"type": "bind", "source": "/a", "target": "/b", "readonly": true},
    ]);
    let expected = Mount { read_only: true, ..bind("/a", "/b") };
    assert_eq!(config(json!({"mounts": mounts})).metadata.mounts, vec![expected; 5]);
}

#[test]
fn options_are_typed_and_unknown_ones_kept() {
    let text = "type=bind,src=/a=1,dst=/b,ro=false,consistency=cached,bind-propagation=rslave,Z,U=true,idmap";
    let expected = Mount {
        consistency: Some("cached".into()),
        bind_propagation: Some("rslave".into()),
        relabel: Some("private".into()),
        other: vec!["U=true".into(), "idmap".into()],
        ..bind("/a=1", "/b")
    };
    assert_eq!(text.parse(), Ok(expected));

    let tmpfs: Mount = "type=tmpfs,dst=/t,tmpfs-size=1.5k,tmpfs-mode=1777".parse().unwrap();
    assert_eq!(
        (tmpfs.kind, tmpfs.tmpfs_size, tmpfs.tmpfs_mode),
        (MountKind::Tmpfs, Some(1536), Some(0o1777))
    );
    let volume: Mount = "dst=/v,volume-nocopy".parse().unwrap();
    assert_eq!((volume.kind, volume.source, volume.volume_nocopy), (MountKind::Volume, None, true));
}

#[test]
fn broken_mounts_say_what_is_wrong() {
    for (text, expected) in [
        ("/a:/b", "a mount with a target"),
        ("type=bind,dst=/b", "a bind mount with a source"),
        ("type=npipe,dst=/b", "a supported type of mount"),
        ("dst", "a whole mount option"),
        ("dst=/b,ro=maybe", "true or false"),
        ("dst=/b,tmpfs-mode=999", "a file mode"),
        ("dst=/b,tmpfs-size=99999999999tb", "a size"),
        (r#"dst="/b""#, "a well-quoted mount"),
        (r#""dst=/b"#, "a well-quoted mount"),
    ] {
        let message = text.parse::<Mount>().unwrap_err().to_string();
        assert!(message.ends_with(expected), "{text}: {message}");
    }
}

#[test]
fn a_variable_fills_one_option_and_may_leave_it_empty() {
    let mounts = json!([
        "type=bind,src=${localEnv:UNSET:/a,ro},dst=/b",
        "type=bind,src=${localEnv:UNSET},dst=/b",
        "type=${localEnv:UNSET:bind},src=/a,dst=/b,${localEnv:UNSET}",
        {"type": "${localEnv:UNSET:bind}", "source": "/a", "target": "/b"},
    ]);
    let expected =
        [bind("/a,ro", "/b"), Mount { source: None, ..bind("", "/b") }, bind("/a", "/b"), bind("/a", "/b")];
    assert_eq!(config(json!({"mounts": mounts})).metadata.mounts, expected);
}
