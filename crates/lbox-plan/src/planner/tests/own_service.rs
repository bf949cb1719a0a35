//! The service that is the box, and the files that describe it.

use super::*;

impl World {
    /// `services` is the YAML under that key, in flow style.
    fn of_services(&self, services: &str, mut properties: Value) -> Project {
        self.write("home/project/compose.yaml", format!("services: {{ {services} }}"));
        let named = properties.as_object_mut().unwrap();
        named.entry("dockerComposeFile").or_insert(json!("compose.yaml"));
        named.insert("service".into(), json!("app"));
        self.project(&properties.to_string())
    }
}

fn siblings(planned: &Planned) -> Vec<&str> {
    planned.plan.compose.iter().flat_map(|it| &it.siblings).map(|it| it.member.name.as_str()).collect()
}

#[test]
fn the_file_wins_over_the_service_and_keeps_its_command_unless_told() {
    let world = World::new();
    let app = "app: { image: a, user: one, command: [serve], volumes: ['.:/code', '.:/data'] }";
    let plan = world.plan(&world.of_services(app, json!({ "runArgs": ["--privileged"] }))).plan;
    assert_eq!((plan.remote_user.as_str(), plan.workspace_folder.as_str()), ("one", "/"));
    assert_eq!(plan.main_command.unwrap().argv, ["serve"]);
    assert!(!plan.kernel.privileged);

    let file =
        json!({ "containerUser": "two", "overrideCommand": true, "mounts": ["source=v,target=/data/"] });
    let planned = world.plan(&world.of_services(app, file));
    assert!(matches!(planned.at("/data"), Some(MountSource::Volume(_))));
    assert_eq!((planned.plan.container_user.as_str(), planned.plan.main_command), ("two", None));
}

#[test]
fn services_are_chosen_by_profile_or_by_name_from_the_usual_files() {
    let mut world = World::new();
    let all = "app: { image: a, depends_on: [db] }, db: { image: b }, web: { image: c }, x: { image: d, profiles: [p] }";
    assert_eq!(siblings(&world.plan(&world.of_services(all, json!({})))), ["db", "web"]);
    assert_eq!(siblings(&world.plan(&world.of_services(all, json!({ "runServices": ["x"] })))), ["x", "db"]);
    assert!(world.try_plan(&world.of_services(all, json!({ "runServices": ["wbe"] }))).is_err());

    world.write("home/project/.env", "COMPOSE_PROFILES=p");
    world.write("home/project/compose.override.yaml", "services: { y: { image: e } }");
    let found = world.of_services(all, json!({ "dockerComposeFile": [] }));
    assert_eq!(siblings(&world.plan(&found)), ["db", "web", "x", "y"]);

    world.set("FILE", "compose.yaml");
    let named = world.of_services(all, json!({ "dockerComposeFile": "${localEnv:FILE}" }));
    assert!(world.try_plan(&named).is_err());
    world.trust(&named);
    assert_eq!(siblings(&world.plan(&named)), ["db", "web", "x"]);
}

#[test]
fn a_folder_above_gives_the_project_until_more_is_granted() {
    let world = World::new();
    let bind = |path: &str| Some(MountSource::Bind(world.path(path)));
    let mut project =
        world.of_services("app: { image: a, volumes: ['..:/parent', '../..:/far'] }", json!({}));
    let planned = world.plan(&project);
    assert_eq!(planned.at("/parent/project").cloned(), bind("home/project"));
    assert_eq!(planned.at("/far/home/project").cloned(), bind("home/project"));
    assert_eq!((planned.plan.mounts.len(), planned.requests.len()), (2, 1));

    project.git_root = Some(world.path("home"));
    world.trust(&project);
    let planned = world.plan(&project);
    assert_eq!(planned.at("/parent").cloned(), bind("home"));
    assert_eq!((planned.at("/far/home").cloned(), planned.at("/far")), (bind("home"), None));
}

#[test]
fn a_rebuild_notices_what_any_service_gains() {
    let world = World::new();
    let limits = |services: &str| world.survey(&world.of_services(services, json!({}))).limits;
    let (closed, guarded) =
        ("app: { image: a, network_mode: none }", "db: { image: b, volumes: ['.:/c:ro'] }");
    let loosened = |old: &str, new: &str| limits(old).loosened_by(&limits(new)).join("; ");
    assert_eq!(loosened(closed, "app: { image: a }"), "the service app gets a way to the internet");
    assert!(loosened(closed, &format!("{closed}, proxy: {{ image: b }}")).contains("proxy gets a way"));

    let both = format!("app: {{ image: a }}, {guarded}");
    assert_eq!(loosened(&both, &both.replace(":ro", "")), "the mount at db:/c becomes writable");
    assert!(
        loosened(&both, &both.replace(":ro", "").replace("db", "other")).contains("writable at other:/c")
    );
    assert_eq!(loosened(&both, "app: { image: a }, cache: { image: c }"), "");

    world.write("home/project/keys", "A=1");
    let hiding = "app: { image: a, volumes: ['.:/c', '/dev/null:/c/keys'] }";
    let beside = |keys: &str| loosened(hiding, &format!("{hiding}, db: {{ image: b, {keys} }}"));
    assert!(beside("volumes: ['.:/d']").ends_with("keys appears at db:/d/keys"));
    assert!(beside("env_file: keys").starts_with("the Compose files read the hidden file"));
    assert_eq!(beside("volumes: ['.:/d', '/dev/null:/d/keys']"), "");
}

#[test]
fn a_recorded_project_reads_only_its_copies_and_only_while_granted() {
    let world = World::new();
    world.write("home/outside.env", "A=canary");
    let made = world.of_services("app: { image: a, env_file: [../outside.env] }", json!({}));
    world.trust(&made);
    assert!(world.plan(&made).holds("canary"));
    let recorded: Project = serde_json::from_value(json!(made)).unwrap();

    world.write("home/project/.env", "COMPOSE_PROFILES=p");
    let edited = world.of_services("app: { image: a }, db: { image: b }", json!({}));
    assert_eq!(crate::changes(&recorded, &edited), [".env was added", "compose.yaml changed"]);
    assert!(siblings(&world.plan(&recorded)).is_empty() && world.plan(&recorded).holds("canary"));
    world.decisions().revoke_all().unwrap();
    assert!(!world.plan(&recorded).holds("canary"));
}
