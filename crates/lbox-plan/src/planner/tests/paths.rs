//! Host paths, which a box may have tampered with.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

fn volumes(world: &World, volumes: &[&str]) -> Project {
    world.with(
        json!({ "runArgs": volumes.iter().map(|volume| format!("--volume={volume}")).collect::<Vec<_>>() }),
    )
}

fn assert_stopped_by_link(world: &World, project: &Project) {
    let refusal = world.try_plan(project).unwrap_err();
    assert!(refusal.message.contains("which the box could have made"), "{refusal}");
}

#[test]
fn a_source_that_became_a_link_stops_the_start() {
    for args in [["-v", "./data/file:/x"], ["--env-file", "data/file"]] {
        let world = World::new();
        world.write("home/project/data/file", "A=1");
        world.write("home/.ssh/file", "A=canary");
        let project = world.with(json!({ "runArgs": args }));
        assert_eq!(world.plan(&project).requests, []);

        fs::remove_dir_all(world.folder.join("data")).unwrap();
        symlink("../.ssh", world.folder.join("data")).unwrap();
        assert_stopped_by_link(&world, &project);
    }
}

#[test]
fn a_link_is_followed_unless_the_box_can_write_where_it_lies() {
    let mut world = World::new();
    let real = world.write("real", "");
    world.write("home/shared/file", "");
    symlink(&real, world.path("home/shared/link")).unwrap();

    let read_only = volumes(&world, &["~/shared/link:/x", "~/shared:/shared:ro"]);
    world.trust(&read_only);
    assert_eq!(world.plan(&read_only).at("/x"), Some(&MountSource::Bind(real)));

    let writable = volumes(&world, &["~/shared/link:/x", "~/shared:/shared"]);
    world.trust(&writable);
    assert_stopped_by_link(&world, &writable);

    world.use_settings("mounts = ['~/shared/link:/x', '~/shared:/shared']");
    assert_stopped_by_link(&world, &volumes(&world, &[]));
}

#[test]
fn the_git_root_is_a_grant_and_the_project_keeps_its_place_without_it() {
    let mut world = World::new();
    let root = world.folder.clone();
    world.write("home/project/.git/HEAD", "");
    world.folder = world.write("home/project/apps/web/file", "").parent().unwrap().into();
    let project = world.with(json!({}));

    let alone = world.plan(&project);
    assert_eq!(alone.requests[0].grant, Grant::GitRoot { path: root.clone(), exposes: Vec::new() });
    assert_eq!(alone.plan.workspace_folder, "/workspaces/project/apps/web");
    assert_eq!(alone.at("/workspaces/project/apps/web"), Some(&MountSource::Bind(world.folder.clone())));
    assert_eq!(alone.plan.mounts.len(), 1);

    world.trust(&project);
    let whole = world.plan(&project);
    assert_eq!(whole.at("/workspaces/project"), Some(&MountSource::Bind(root)));
    assert_eq!((whole.plan.mounts.len(), whole.plan.workspace_folder), (1, alone.plan.workspace_folder));
}

#[test]
fn a_folder_with_the_home_or_lboxs_files_starts_only_when_approved() {
    for folder in ["home", "home/.local", "home/.local/share/lbox/trust", "home/.cache", "home/dotfiles"] {
        let mut world = World::new();
        world.folder = world.write(&format!("{folder}/file"), "").parent().unwrap().into();
        fs::create_dir_all(&world.host.dirs.config).unwrap();
        symlink(world.write("home/dotfiles/lbox.toml", ""), world.host.dirs.config.join("config.toml"))
            .unwrap();
        let project = world.with(json!({}));

        let requests = world.survey(&project).requests;
        assert!(requests[0].is_required() && requests[0].description.contains("DANGER"), "{folder}");
        assert!(world.try_plan(&project).is_err());
        world.decisions().decline(&requests).unwrap();
        assert!(world.try_plan(&project).is_err());
        world.trust(&project);
        assert_eq!(world.plan(&project).plan.mounts.len(), 1);
    }
}

#[test]
fn mounts_of_precious_places_say_so() {
    let world = World::new();
    let description = |volume| world.survey(&volumes(&world, &[volume])).requests.remove(0).description;
    assert!(description("..:/x").contains("DANGER: this gives the box your whole home"));
    assert!(description("~/.config:/x").contains("DANGER: this gives the box lbox's settings"));
    assert!(description("~/.ssh:/x:ro").contains("DANGER: this gives the box your SSH"));
    assert!(description("~/.ssh/id_ed25519:/x:ro").starts_with("DANGER"));
    assert!(description("/proc:/x:ro").contains("every process"));
    assert!(description("~/.bashrc:/x").contains("start-up files"));
    assert!(!description("~/.bashrc:/x:ro").contains("DANGER"));
    let _socket = std::os::unix::net::UnixListener::bind(world.path("home/db")).unwrap();
    assert!(description("~/db:/x:ro").contains("connect to the socket"));
    assert!(!description("~/.config/other:/x").contains("DANGER"));
}

#[test]
fn an_engines_socket_is_never_offered() {
    let mut world = World::new();
    world.set("XDG_RUNTIME_DIR", world.path("run").to_str().unwrap());
    world.set("DOCKER_HOST", &format!("unix://{}", world.write("odd/engine", "").display()));
    symlink(world.write("run/podman/podman.sock", ""), world.path("alias")).unwrap();

    let mounting = |source| world.plan(&volumes(&world, &[&format!("{}:/x", world.path(source).display())]));
    for socket in ["absent/docker.sock", "run//podman/./podman.sock", "alias", "odd/engine"] {
        let planned = mounting(socket);
        assert!(planned.requests.is_empty() && planned.says("private Podman"), "{socket}");
        assert_eq!(planned.at("/x"), Some(&crate::MountSource::Socket(crate::Service::Engine)));
    }
    for folder in ["run/podman", "run"] {
        let planned = mounting(folder);
        assert!(planned.requests.is_empty() && planned.at("/x").is_none(), "{folder}");
        assert!(planned.says("container engine"));
    }
    let other = world.write("run/other.sock", "");
    assert_eq!(world.plan(&volumes(&world, &[&format!("{}:/x", other.display())])).requests.len(), 1);
}
