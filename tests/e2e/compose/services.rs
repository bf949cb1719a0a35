//! What a service's keys come to, seen from inside it.

use super::{in_service, project, write_compose};
use crate::rig::{BUSYBOX, Layer, World, json};

#[test]
fn secrets_configs_and_variables_reach_only_their_service() {
    let world = World::new();
    let project = project(
        &world,
        r"
services:
  app: {image: BUSYBOX, command: sleep 1000, volumes: ['..:/workspace'], configs: [motd]}
  db:
    build: {dockerfile_inline: 'FROM BUSYBOX'}
    command: sleep 1000
    user: dev
    env_file: db.env
    environment: [ROLE=main]
    volumes: ['../made/here:/made']
    secrets: [key, {source: token, uid: '7', mode: 0444}]
configs:
  motd: {content: welcome}
secrets:
  key: {file: key.txt}
  token: {environment: TOKEN}
",
    );
    project.write(".devcontainer/db.env", "ROLE=spare\nNAME='the shop'\n");
    project.write(".devcontainer/.env", "TOKEN=from-dotenv\n");
    project.write(".devcontainer/key.txt", "from-file");
    project.lbox(["up"]).ok();

    let script = "cd /run/secrets; echo $(id -un) $ROLE $NAME $(cat key) $(cat token) $(stat -c %u:%a token)";
    in_service(&project, "db", script).ok().prints("dev main the shop from-file from-dotenv 7:444");
    in_service(&project, "db", "echo row > /made/table && echo x > /run/secrets/key")
        .fails()
        .says("Read-only");
    assert_eq!(project.read("made/here/table").trim(), "row");
    project.sh("test ! -e /run/secrets/key && test -z \"$ROLE\" && cat /motd").ok().prints("welcome");
    let again = project.lbox(["up"]).ok();
    assert!(!again.stderr.contains("rebuild"), "{}", again.stderr);
}

#[test]
fn volumes_are_lent_and_outlast_a_rebuild_and_the_users_guards_hold() {
    let world = World::new();
    world.settings("mounts = ['/dev/null:/workspace/private:ro']");
    let seeded = Layer::new().folder("data").file("data/seed", "seed\n");
    let image = world.image(BUSYBOX).layer(seeded).config("Volumes", json!({ "/data": {} })).push("store");
    let compose = format!(
        "
services:
  app: {{image: BUSYBOX, command: sleep 1000, volumes: ['..:/workspace', /scratch]}}
  db: {{image: '{}', command: sleep 1000}}
  backup: {{image: BUSYBOX, command: sleep 1000, volumes_from: [app, 'db:ro']}}
",
        image.reference
    );
    let project = project(&world, &compose);
    project.write("private", "canary");
    project.write("public", "open\n");
    project.lbox(["up"]).ok();
    in_service(&project, "db", "echo row > /data/table").ok();
    project.sh("echo note > /scratch/note").ok();
    let script = "echo $(cat /data/seed /data/table /scratch/note /workspace/private /workspace/public)";
    in_service(&project, "backup", script).ok().prints("seed row note open");
    in_service(&project, "backup", "touch /data/x").fails().says("Read-only");

    write_compose(&project, &compose.replace("1000", "2000"));
    project.lbox(["rebuild"]).ok();
    in_service(&project, "backup", "test ! -e /scratch/note && cat /data/table").ok().prints("row");
    project.lbox(["rm", "--force"]).ok();
    project.lbox(["up"]).ok();
    in_service(&project, "db", "test ! -e /data/table && cat /data/seed").ok().prints("seed");
}

#[test]
fn a_folder_that_the_user_hides_is_hidden_from_every_service() {
    let world = World::new();
    let project = project(
        &world,
        "
services:
  app: {image: BUSYBOX, command: sleep 1000, volumes: ['../..:/workspaces']}
  db: {image: BUSYBOX, command: sleep 1000, volumes: ['..:/code', '../keys/one:/one'], secrets: [key]}
secrets: {key: {file: ../keys/one}}
",
    );
    project.write("keys/one", "canary\n");
    let seen = || in_service(&project, "db", "cat /code/keys/one /one /run/secrets/key; true").ok().stdout;
    project.lbox(["up"]).ok();
    assert_eq!(seen(), "canary\n".repeat(3));

    world.settings("mounts = ['type=tmpfs,target=/workspaces/shop/keys']");
    project.lbox(["rebuild", "--trust"]).ok().says("keys/one is not mounted");
    assert_eq!(seen(), "");
}
