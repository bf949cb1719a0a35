//! Mistakes, and keys without effect.

use crate::project::Project;

fn with_app(keys: &str) -> Project {
    Project::of(&format!(
        "services:\n  db: {{image: d}}\n  app:\n    image: a\n    {keys}\nvolumes: {{data: }}\n"
    ))
}

#[test]
fn what_compose_refuses_is_refused_with_its_place() {
    for (keys, expected) in [
        ("depends_on: [bd]", "did you mean `db`?"),
        ("depends_on: {db: {condition: healthy}}", "`service_healthy`"),
        ("links: ['cache:c']", "`cache` is not among the project's services"),
        ("volumes_from: [cache]", "`cache` is not among the project's services"),
        ("network_mode: service:cache", "`cache` is not among the project's services"),
        ("networks: [back]", "`back` is not among the project's networks"),
        ("volumes: ['date:/data']", "did you mean `data`?"),
        ("volumes: [':/data']", "`SOURCE:TARGET`"),
        ("volumes: [{type: bind, target: /a}]", "needs a `source`"),
        ("secrets: [key]", "add it under the top-level `secrets`"),
        ("configs: [{source: key}]", "add it under the top-level `configs`"),
        ("ports: ['80:65536']", "a port up to 65535"),
        ("ports: ['1-2:1-3']", "a port up to 65535"),
        ("command: echo 'open", "a quote is not closed"),
        ("healthcheck: {test: [curl, x]}", "`CMD-SHELL`"),
        ("stop_grace_period: 10", "a duration"),
        ("stop_grace_period: 9999999h", "a duration"),
        ("shm_size: lots", "a size"),
        ("privileged: maybe", "`true` or `false`"),
        ("environment: {A: [1]}", "expected text, not a list"),
        ("extra_hosts: [alone]", "`NAME=ADDRESS`"),
        ("build: {dockerfile: a, dockerfile_inline: b}", "only one of"),
    ] {
        let project = with_app(keys);
        let report = project.load().expect_err(keys);
        let said = format!("{report} {:?}", report.hint);
        assert!(said.contains("compose.yaml:5:") && said.contains(expected), "{keys}: {said}");
        assert!(project.reference(&[]).is_err(), "Compose takes {keys}");
    }
    assert!(with_app("").reference(&[]).is_ok());
}

#[test]
fn a_service_needs_an_image_and_a_name_that_is_safe_for_a_file() {
    for (service, expected) in [
        ("app: {user: me}", "needs an `image` or a `build`"),
        ("a/b: {image: a}", "a name of letters"),
        ("..: {image: a}", "a name of letters"),
        ("a: {image: a, network_mode: none, networks: [default]}", "only one of"),
        ("a: {image: a, ports: [1-60000, 2-60000, 3-60000]}", "narrow its ranges"),
    ] {
        let report = Project::of(&format!("services:\n  {service}")).load().unwrap_err();
        assert!(report.message.contains(expected), "{report}");
    }
}

#[test]
fn an_error_keeps_a_variables_value_to_itself() {
    let keys = "shm_size restart ports privileged stop_grace_period depends_on links networks secrets \
        configs volumes_from extends extra_hosts";
    let others = ["volumes: ['$SET:/a']", "network_mode: service:$SET", "user: ${UNSET:?not $SET}"];
    for line in keys.split(' ').map(|key| format!("{key}: $SET")).chain(others.map(Into::into)) {
        let report = with_app(&line).load().unwrap_err();
        assert!(report.message.contains("$SET") && !report.message.contains("from host"), "{report}");
    }
}

#[test]
fn keys_without_effect_are_named_and_extensions_are_not() {
    let keys = [
        "enviroment: {A: b}",
        "x-mine: 1",
        "pull_policy: never",
        "build: {ssh: [default]}",
        "command: a && b",
    ];
    let model = with_app(&keys.join("\n    ")).load().unwrap();
    assert_eq!(model.services["app"].unhonoured, ["build.ssh", "pull_policy"]);
    assert!(model.services["db"].unhonoured.is_empty());
    let [command, misspelt] = &model.warnings[..] else { panic!("{:?}", model.warnings) };
    assert!(command.contains("it ends before `&`"), "{command}");
    assert!(misspelt.contains("compose.yaml:5:5") && misspelt.contains("mean `environment`?"), "{misspelt}");
}
