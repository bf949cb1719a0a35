//! Nothing widens access without approval.

use std::fs;

use super::*;
use crate::NetMode;

#[test]
fn each_grant_takes_effect_only_while_approved() {
    let cases = [
        (json!({ "initializeCommand": "canary" }), "canary"),
        (json!({ "remoteEnv": { "A": "${localEnv:TOKEN}" } }), "canary"),
        (json!({ "postStartCommand": "echo ${env:TOKEN}" }), "canary"),
        (json!({ "workspaceFolder": "/${localEnv:TOKEN}" }), "canary"),
        (json!({ "customizations": { "vscode": { "extensions": ["a.${localEnv:TOKEN}"] } } }), "canary"),
        (json!({ "runArgs": ["-e", "TOKEN"] }), "canary"),
        (json!({ "runArgs": ["--env-file", "bare.env"] }), "canary"),
        (json!({ "runArgs": ["--env-file", "../outside.env"] }), "canary"),
        (json!({ "secrets": { "TOKEN": {} } }), "canary"),
        (json!({ "runArgs": ["-v", "../outside.env:/x"] }), "outside.env"),
        (json!({ "mounts": ["type=bind,source=${localEnv:HOME}/outside.env,target=/x"] }), "outside.env"),
        (json!({ "mounts": ["source=v,target=/x,volume-label=lbox.shared"] }), "Shared"),
        (json!({ "appPort": "0.0.0.0:80:80" }), "0.0.0.0"),
        (json!({ "runArgs": ["--network", "host"] }), r#""host_loopback":true"#),
        (json!({ "customizations": { "lbox": { "network": { "allow": ["host:5432"] } } } }), "host:5432"),
        (json!({ "customizations": { "lbox": { "network": { "mode": "open" } } } }), r#""mode":"open""#),
    ];
    for (properties, effect) in cases {
        let mut world = World::new();
        world.set("TOKEN", "canary");
        world.use_settings("network.mode = 'none'");
        world.write("home/project/bare.env", "TOKEN");
        world.write("home/outside.env", "A=canary");
        let project = world.with(properties.clone());
        let outcome = || {
            let planned = world.plan(&project);
            (planned.states(), planned.holds(effect))
        };
        assert_eq!(outcome(), (vec![State::Undecided], false), "{properties}");
        world.trust(&project);
        assert_eq!(outcome(), (vec![State::Approved], true), "{properties}");
        world.decisions().decline(&world.survey(&project).requests).unwrap();
        assert_eq!(outcome(), (vec![State::Declined], false), "{properties}");
    }
}

#[test]
fn a_label_has_to_ask_too() {
    let mut world = World::new();
    world.set("TOKEN", "canary");
    let outside = world.write("outside", "");
    let image = labelled(&json!([{
        "mounts": [{ "type": "bind", "source": outside, "target": "/x" }],
        "containerEnv": { "A": "${localEnv:TOKEN}" },
        "initializeCommand": "canary",
    }]));
    let project = world.with(json!({}));
    let planned = world.plan_on(&project, &image);
    assert!(planned.at("/x").is_none() && !planned.holds("canary"));
    assert_eq!(planned.requests.iter().map(|request| request.source).collect::<Vec<_>>(), [Source::Image; 2]);

    world.decisions().approve(&planned.requests).unwrap();
    let planned = world.plan_on(&project, &image);
    assert!(
        planned.at("/x").is_some() && planned.holds("canary") && planned.plan.lifecycle.initialize.is_empty()
    );
}

#[test]
fn approval_lapses_when_the_request_changes() {
    let world = World::new();
    let project = |mount: &str, command: &str| {
        world.with(json!({ "runArgs": ["-v", mount], "initializeCommand": command }))
    };
    let undecided = |mount, command| world.survey(&project(mount, command)).undecided().count();
    world.trust(&project("../a:/a:ro", "make"));
    assert_eq!(undecided("~/./a:/a/:ro", "make"), 0);
    for (mount, command) in
        [("../b:/a:ro", "make"), ("../a:/b:ro", "make"), ("../a:/a", "make"), ("../a:/a:ro", "make all")]
    {
        assert_eq!(undecided(mount, command), 1, "{mount} {command}");
    }
}

#[test]
fn answers_go_when_the_question_does() {
    let mut world = World::new();
    world.set("TOKEN", "canary");
    let project = world.with(json!({ "runArgs": ["-e", "TOKEN", "--net=host"] }));
    world.trust(&project);

    world.host.env.clear();
    world.decisions().forget_unasked(&world.survey(&project)).unwrap();
    assert_eq!(world.decisions().list().len(), 2);
    world.decisions().forget_unasked(&world.survey(&world.with(json!({})))).unwrap();
    assert_eq!(world.decisions().list(), []);
}

#[test]
fn initialize_runs_before_its_files_exist_and_its_secrets_are_not_stored() {
    let mut world = World::new();
    world.set("TOKEN", "canary");
    let project = world.with(json!({
        "initializeCommand": ["make", "${localEnv:TOKEN}"],
        "runArgs": ["--env-file=made.env", "-v", "./made:/made"],
    }));
    assert_eq!(world.survey(&project).initialize, []);
    world.trust(&project);
    let survey = world.survey(&project);
    assert_eq!(survey.initialize[0].argv, ["make", "canary"]);
    assert!(
        survey.requests[0].is_initialize() && survey.requests[0].description.contains("${localEnv:TOKEN}")
    );
    assert!(!format!("{:?}", world.decisions().list()).contains("canary"));

    assert!(world.try_plan(&project).is_err());
    world.write("home/project/made.env", "");
    fs::create_dir(world.folder.join("made")).unwrap();
    assert!(world.plan(&project).at("/made").is_some());
}

#[test]
fn the_command_that_runs_is_the_one_that_was_shown() {
    let mut world = World::new();
    world.set("SET", "innocent");
    let project = world.with(json!({
        "workspaceFolder": "/${localEnv:SET:; hidden}", "initializeCommand": "ls ${containerWorkspaceFolder}",
    }));
    let (command, variable): (Vec<_>, Vec<_>) =
        world.survey(&project).requests.into_iter().partition(Request::is_initialize);
    world.decisions().approve(&command).unwrap();
    world.decisions().decline(&variable).unwrap();

    let survey = world.survey(&project);
    assert!(
        survey.initialize.is_empty() && survey.undecided().next().unwrap().description.contains("; hidden")
    );
}

#[test]
fn no_variable_reaches_a_registry_unasked() {
    let mut world = World::new();
    world.set("TOKEN", "canary");
    let source = |project: &Project| image_source(project, &world.host, &world.decisions());
    let project = world.with(json!({ "image": "example.com/a:${localEnv:TOKEN}" }));
    world.trust(&world.with(json!({ "runArgs": ["-e", "TOKEN"] })));
    let Ok(ImageSource::NeedsGrants(requests)) = source(&project) else { panic!("nothing was asked") };

    world.decisions().decline(&requests).unwrap();
    assert!(source(&project).unwrap_err().message.contains("TOKEN, which was declined"));
    world.decisions().approve(&requests).unwrap();
    assert_eq!(source(&project), Ok(ImageSource::Registry("example.com/a:canary".into())));
    assert_eq!(world.plan(&project).states(), [State::Approved]);

    let indirect = world.with(json!({
        "image": "a${containerWorkspaceFolder}", "name": "${containerWorkspaceFolder}-${localEnv:TOKEN}",
        "workspaceFolder": "/b${localEnv:TOKEN}",
    }));
    assert_eq!(source(&indirect), Ok(ImageSource::Registry("a/b".into())));
    assert_eq!(crate::display_name(&indirect, &world.host), "/b-");
}

#[test]
fn a_mount_named_by_a_variable_is_on_the_first_screen_and_goes_with_it() {
    let mut world = World::new();
    let file = world.write("authority", "");
    world.set("XAUTHORITY", file.to_str().unwrap());
    let project = world.with(json!({ "mounts": ["type=bind,source=${localEnv:XAUTHORITY},target=/x"] }));
    assert_eq!(world.survey(&project).undecided().count(), 2);
    let planned = world.plan(&project);
    assert!(planned.at("/x").is_none() && planned.says("left out"));
    world.trust(&project);
    assert_eq!(world.plan(&project).at("/x"), Some(&MountSource::Bind(file)));
}

#[test]
fn tightening_is_free_and_the_flag_wins() {
    let world = World::new();
    let mut project = world.with(json!({ "customizations": { "lbox": { "network": { "mode": "none" } } } }));
    let planned = world.plan(&project);
    assert_eq!((planned.plan.network.mode, planned.requests), (NetMode::None, Vec::new()));
    project.net = Some(NetMode::Open);
    assert_eq!(world.plan(&project).plan.network.mode, NetMode::Open);
}

#[test]
fn missing_secrets_are_named() {
    let world = World::new();
    let project = world.with(json!({
        "secrets": { "KEY": { "description": "For the\u{1b} API" } },
    }));
    assert!(world.plan(&project).says(r"(For the\u{1b} API)"));
}

#[test]
fn a_second_way_to_what_is_read_only_is_a_loosening() {
    let world = World::new();
    let limits = |args: &[&str]| world.survey(&world.with(json!({ "runArgs": args }))).limits;
    let strict = limits(&["-v./.git:/git:ro"]);
    let count = |args| strict.loosened_by(&limits(args)).len();
    assert_eq!(count(&["-v./.git:/git:ro", "-v./other:/other", "--network=none"]), 0);
    assert_eq!(count(&["-v./.git:/git"]), 1);
    assert_eq!(count(&["-v./.git:/git:ro", "-v.:/again"]), 1);
}
