//! An app beside a real PostgreSQL, laid out as the official template has it.

use crate::rig::*;

/// Gives the rows, once the database takes connections.
#[track_caller]
fn query(project: &Project<'_>, sql: &str) -> String {
    wait_until("the database", || project.lbox(["exec", "query", "select 1"]).output().code == 0);
    project.lbox(["exec", "query", sql]).ok().stdout
}

#[test]
fn the_template_opens_unedited_and_its_data_survives_stop_and_rebuild() {
    let world = World::new();
    world.settings(&format!(
        "editor.path = {}\nengine.docker_path = {}\nnetwork.hosts.'registry.test' = '127.0.0.1'\n\
         registries.plain_http = ['registry.test:5000']\n",
        json!(cached("openvscode-server/bin/openvscode-server")),
        json!(cached("docker"))
    ));
    let project = world.folder("code/shop");
    Run::new("cp").arg("-rT").arg(repository().join("fixtures/app-postgres")).arg(&project.path).ok();
    Run::new("chown").args(["-R", &format!("{}:{}", world.user.uid, world.user.gid)]).arg(&project.path).ok();

    let socket = world.user.home.join("agent.sock");
    let _agent = world.command("ssh-agent").arg("-Da").arg(&socket).spawn();
    wait_until("the host's agent", || socket.exists());
    let add_key = "ssh-keygen -q -t ed25519 -N '' -C laptop -f laptop && ssh-add laptop";
    world.command("sh").args(["-c", add_key]).env("SSH_AUTH_SOCK", &socket).ok();

    let opened = project.lbox(["open", "--trust", "--no-launch", "--json"]).env("SSH_AUTH_SOCK", &socket);
    let opened = opened.ok().json();
    assert_eq!(opened["remoteWorkspaceFolder"], "/workspaces/shop");
    let editor = curl(opened["url"].as_str().unwrap(), &["--location", "--cookie", ""]);
    assert!(editor.body.contains("vscode-workbench-web-configuration"), "{editor:?}");
    project.sh("ssh-add -l").ok().prints("laptop");
    project
        .sh("docker run --rm -v $PWD:/w registry.test:5000/busybox cat /w/README.md")
        .ok()
        .prints("# An app");
    project.sh("touch made").ok();
    assert_eq!(project.owner_of("made"), (world.user.uid, world.user.gid));

    query(&project, "create table orders (item text); insert into orders values ('tea')");
    assert_eq!(query(&project, "select current_user, current_database()"), "clerk|shop\n");
    project.sh("PGPASSWORD=wrong query 'select 1'").fails().says("password authentication failed");
    let owner = "stat -c %U $PGDATA /proc/$(head -n1 $PGDATA/postmaster.pid)";
    assert_eq!(super::siblings::sh(&project, "db", owner).ok().stdout, "postgres\npostgres\n");

    project.lbox(["stop"]).ok();
    assert!(world.processes_with("postgres").is_empty());
    // "Fast" is PostgreSQL's word for what SIGINT, the image's stop signal, asks of it.
    project.lbox(["logs", "--service", "db"]).ok().prints("fast shutdown").prints("system is shut down");
    project.lbox(["up"]).ok();
    assert_eq!(query(&project, "insert into orders values ('jam'); table orders"), "tea\njam\n");

    project.lbox(["rebuild"]).ok();
    assert_eq!(query(&project, "table orders"), "tea\njam\n");

    // The database's own ids become the host user's, so each of its files has to change hands.
    let configuration = project.read(".devcontainer/devcontainer.json");
    project.configure(configuration.replace(r#""vscode""#, r#""999:999""#));
    project.lbox(["rebuild", "--trust"]).ok();
    assert_eq!(query(&project, "insert into orders values ('rye'); table orders"), "tea\njam\nrye\n");
}
