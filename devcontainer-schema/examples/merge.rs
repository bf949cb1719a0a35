use devcontainer_schema::{Container, Document, Label, Variables, merge};

fn main() -> Result<(), devcontainer_schema::Error> {
    let text = r#"{
        "image": "debian:${localEnv:RELEASE:stable}", // Comments are fine.
        "capAdd": ["SYS_PTRACE"],
    }"#;
    let variables = Variables {
        local_workspace_folder: "/home/me/app",
        git_root: None,
        devcontainer_id: "1a2b",
        local_env: &|_name, _property| None,
    };
    let config = Document::parse("devcontainer.json", text)?.resolve(&variables)?.config;
    assert_eq!(config.container, Container::Image("debian:stable".into()));

    let label = Label::parse("debian:stable", r#"[{"remoteUser": "dev"}]"#)?;
    let entries = label.resolve(&variables, &config.workspace_folder)?;
    let from_image = entries.into_iter().map(|entry| ("image", entry));
    let merged = merge(from_image.chain([("file", config.metadata)]));
    assert_eq!(merged.remote_user.as_deref(), Some("dev"));
    assert_eq!(merged.cap_add, ["SYS_PTRACE"]);
    Ok(())
}
