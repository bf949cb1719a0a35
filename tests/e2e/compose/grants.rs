//! What Compose files ask of the host, and what a box gains by editing them.

use super::{in_service, project, project_with, write_compose};
use crate::rig::*;

const APP: &str = "
services:
  app:
    image: BUSYBOX
    command: sleep 1000
    stop_grace_period: 0s
    volumes: ['..:/workspace']
";

#[test]
fn u18_the_parent_folder_gives_the_project_alone_and_the_service_is_the_box() {
    let world = World::new();
    world.folder("neighbour").write("secret", "canary");
    let compose = "
x-common: &common
  image: BUSYBOX
  stop_grace_period: 0s
  volumes: ['../..:/workspaces:cached']
  logging: { driver: none }
services:
  app:
    <<: *common
    command: sh -c 'id -un > /tmp/ran; exec sleep 1000'
    user: dev
    environment: { A: service, B: service }
  db:
    <<: *common
    command: httpd -f -p 5432 -h /workspaces/shop
  unused:
    image: localhost:5000/absent
";
    let properties = json!({
        "workspaceFolder": "/workspaces/${localWorkspaceFolderBasename}",
        "containerEnv": { "B": "file" },
        "runServices": ["db"],
        "forwardPorts": ["db:5432", "unused:80"],
        "portsAttributes": { "db:5432": { "label": "Database" } },
    });
    let project = project_with(&world, compose, properties);
    project.write("page", "served\n");
    assert!(project.has("../neighbour/secret"));

    let said = project.lbox(["up"]).ok().says("unused:80 is not forwarded").stderr;
    assert_eq!(said.matches("`logging`").count(), 1, "{said}");
    assert_eq!(project.sh("echo $(ls ..) $PWD $A $B").ok().stdout, "shop /workspaces/shop service file\n");
    assert_eq!(in_service(&project, "db", "ls /workspaces").ok().stdout, "shop\n");
    wait_until("the command has run", || project.sh("cat /tmp/ran; true").ok().stdout == "dev\n");
    project.lbox(["ports"]).ok().prints("Database");
    let page = || world.command("curl").args(["-s", "http://127.0.0.1:5432/page"]).output().stdout;
    wait_until("the port answers", || page() == "served\n");
    assert_eq!(project.lbox(["config", "--json"]).ok().json()["compose"]["services"][1]["name"], "db");
}

#[test]
fn p5_files_variables_and_mounts_need_grants_and_edits_gain_nothing() {
    let world = World::new();
    let home = &world.user.home;
    world.user.write(&home.join("notes/file"), "private\n");
    world.user.write(&home.join("outside.env"), "FROM_FILE=file\n");
    let compose = format!(
        "{APP}  db:
    image: BUSYBOX
    command: sleep 1000
    stop_grace_period: 0s
    environment: ['A=${{ONE:-default}}', TWO, 'LOCAL=${{LOCAL}}']
    env_file: [{}/outside.env, db.env]
    volumes: ['~/notes:/notes:ro']
",
        home.display()
    );
    let project = project(&world, &compose);
    project.write(".devcontainer/.env", "LOCAL=dotenv\n");
    project.write(".devcontainer/db.env", "C=${THREE}\n");
    let lbox = |arguments: &[&str]| {
        project.lbox(arguments).env("ONE", "v1").env("TWO", "v2").env("THREE", "v3").env("FOUR", "canary")
    };
    let reach =
        || in_service(&project, "db", "echo $A $TWO $C $FROM_FILE $LOCAL $D $(cat /notes/file)").ok().stdout;

    let list = lbox(&["up"]).fails().stderr;
    for request in ["variable ONE", "variable TWO", "variable THREE", "outside.env", "/notes"] {
        assert!(list.contains(request), "{request} is not in:\n{list}");
    }
    assert!(!list.contains("FOUR"), "{list}");
    lbox(&["up", "--without-grants"]).ok().says("not granted");
    assert_eq!(reach(), "default dotenv\n");
    lbox(&["rebuild", "--trust"]).ok();
    assert_eq!(reach(), "v1 v2 v3 file dotenv private\n");

    let edit =
        "cd .devcontainer; sed -i s/:ro// compose.yml; echo 'D=${FOUR}' >> db.env; echo LOCAL=edited > .env";
    project.sh(edit).ok();
    lbox(&["stop"]).ok();
    lbox(&["up", "--trust"]).ok().says("compose.yml changed").says("db.env changed").says("/.env changed");
    assert_eq!(reach(), "v1 v2 v3 file dotenv private\n");
    in_service(&project, "db", "echo more >> /notes/file").fails();
    lbox(&["rebuild"]).fails().says("variable FOUR").says("read and change");
}

#[test]
fn p6_a_file_outside_needs_a_grant_and_a_link_to_it_is_refused() {
    let world = World::new();
    let outside = world.user.home.join("outside.yml");
    world.user.write(&outside, "services: { base: { environment: { A: outside } } }\n");
    let extending = |file: &str| format!("{APP}    extends: {{ file: '{file}', service: base }}\n");
    let project = project(&world, &extending(&outside.to_string_lossy()));
    project.lbox(["up"]).fails().says("outside.yml for the Compose services");
    project.lbox(["up", "--without-grants"]).fails().says("reading it is not approved");
    project.lbox(["up", "--trust"]).ok();
    project.sh("echo $A").ok().prints("outside");

    project.sh(&format!("ln -s {} .devcontainer/link.yml", outside.display())).ok();
    write_compose(&project, &extending("link.yml"));
    project.lbox(["rebuild", "--trust"]).fails().says("link.yml, which the box could have made");
    write_compose(&project, APP);
    project.sh("mv .devcontainer/link.yml .devcontainer/.env").ok();
    project.lbox(["rebuild", "--trust"]).fails().says(".env, which the box could have made");
}

#[test]
fn p6_a_link_from_a_first_box_that_failed_is_still_refused() {
    let world = World::new();
    world.user.write(&world.user.home.join("private/file"), "canary");
    world.user.create_folder(&world.user.home.join("drop"));
    let failing = format!(
        "{APP}    depends_on: {{ db: {{ condition: service_completed_successfully }} }}
  db: {{ image: BUSYBOX, command: sh -c 'ln -s ../private /drop/link; exit 3', volumes: ['~/drop:/drop'] }}"
    );
    let project = project(&world, &failing);
    project.lbox(["up", "--trust"]).fails();
    assert_eq!(project.lbox(["ls", "--json"]).ok().json(), json!([]));

    let mounting =
        |source: &str| APP.replace("'..:/workspace'", &format!("'..:/workspace', '{source}:/in:ro'"));
    write_compose(&project, &mounting("~/drop/link"));
    project.lbox(["up", "--trust"]).fails().says("link, which the box could have made");
    world.command("ln").args(["-s", "private", "mine"]).ok();
    write_compose(&project, &mounting("~/mine"));
    project.lbox(["up", "--trust"]).ok();
    project.sh("cat /in/file").ok().prints("canary");
}

#[test]
fn p5_an_include_outside_needs_a_grant_and_so_does_what_it_mounts() {
    let world = World::new();
    let common = world.user.home.join("common");
    let db = format!("image: '{BUSYBOX}', command: sleep 1000, stop_grace_period: 0s");
    let db =
        format!("services: {{ db: {{ {db}, environment: ['A=${{WORD}}'], volumes: ['./seed:/seed'] }} }}");
    world.user.write(&common.join("db.yml"), db);
    world.user.write(&common.join(".env"), "WORD=beside\n");
    world.user.write(&common.join("seed/file"), "seed\n");
    let project = project(&world, &format!("include: [../../common/db.yml]{APP}"));
    project.lbox(["up"]).fails().says("common/db.yml");
    project.lbox(["up", "--without-grants"]).fails().says("reading it is not approved");
    project.lbox(["up", "--trust"]).ok();
    assert_eq!(in_service(&project, "db", "echo $A $(cat /seed/file)").ok().stdout, "beside seed\n");
    project.lbox(["trust"]).ok().prints("common/.env").prints("common/seed");
}

#[test]
fn p5_build_secrets_of_the_host_need_grants_and_stay_out_of_the_image() {
    let world = World::new();
    world.user.write(&world.user.home.join("key"), "outside");
    let compose = format!(
        "{APP}  db:
    build: {{ context: ., secrets: [near, far, {{ source: token, target: renamed }}] }}
    command: sleep 1000
    stop_grace_period: 0s
secrets: {{ near: {{ file: near }}, far: {{ file: ../../key }}, token: {{ environment: TOKEN }} }}"
    );
    let project = project(&world, &compose);
    let mounts = ["near", "far", "renamed"].map(|id| format!("--mount=type=secret,id={id}")).join(" ");
    let step = "echo $(cat /run/secrets/near /run/secrets/far /run/secrets/renamed) > /seen";
    project.write(".devcontainer/Dockerfile", format!("FROM {BUSYBOX}\nRUN {mounts} {step}"));
    project.write(".devcontainer/near", "inside");
    let lbox = |arguments: &[&str]| project.lbox(arguments).env("TOKEN", "variable");
    let seen = || in_service(&project, "db", "test ! -e /run/secrets/near && cat /seen").ok().stdout;

    lbox(&["up"]).fails().says("/key").says("variable TOKEN");
    lbox(&["up", "--without-grants"]).ok();
    assert_eq!(seen(), "inside\n");
    lbox(&["rebuild", "--trust", "--no-cache"]).ok();
    assert_eq!(seen(), "insideoutsidevariable\n");
}

#[test]
fn p9_a_network_limit_in_the_dev_images_label_binds_a_siblings_build() {
    let world = World::new();
    let label = json!([{ "customizations": { "lbox": { "network": { "mode": "none" } } } }]);
    let closed = world.image(BUSYBOX).label("devcontainer.metadata", label).push("closed").reference;
    let server = world.on_internet(|| Server::http((PUBLIC_ADDRESS, 80), "hello"));
    let build = format!("FROM BUSYBOX\\nRUN wget -O /page http://{}", server.address());
    let db = format!("  db: {{ build: {{ dockerfile_inline: \"{build}\" }}, command: sleep 1000 }}");
    let project = project(&world, &(APP.replace("BUSYBOX", &closed) + &db));
    for command in ["build", "up"] {
        project.lbox([command]).fails().says("cannot build the service db");
    }
    assert_eq!(server.connections(), 0);

    write_compose(&project, &format!("{APP}{db}"));
    project.lbox(["build"]).ok();
    assert_eq!(server.connections(), 1);
}

#[test]
fn initialize_command_may_write_the_files_and_a_rebuild_still_asks_before_it_loosens() {
    let world = World::new();
    let properties = json!({
        "dockerComposeFile": "made.yml",
        "initializeCommand": "cd .devcontainer; cp compose.yml made.yml; echo WORD=written > .env",
    });
    let open = format!("{APP}    environment: {{ A: '${{WORD:?}}' }}\n");
    let project = project_with(&world, &format!("{open}    network_mode: none\n"), properties);
    project.lbox(["config"]).ok();
    project.lbox(["up", "--trust"]).ok();
    project.sh("echo $A").ok().prints("written");

    write_compose(&project, &open);
    project.lbox(["rebuild", "--trust"]).ok().says("loosens its limits");
}
