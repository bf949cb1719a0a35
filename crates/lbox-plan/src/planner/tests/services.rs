//! What each Compose service becomes.

use std::os::unix::fs::symlink;
use std::time::Duration;

use super::*;
use crate::{
    BuildBase, Compose, Condition, ImageHealthCheck, Restart, Service, Sibling, TextFile, Volume, VolumeScope,
};

const APP: &str = "app: {image: base, volumes: ['.:/work']}";

impl World {
    /// `services` are in YAML's flow style, and `rest` follows them at the top level.
    fn with_services(&self, services: &[&str], rest: &str) -> Project {
        self.write("home/project/compose.yml", format!("services:\n  {}\n{rest}", services.join("\n  ")));
        let config =
            json!({"dockerComposeFile": "compose.yml", "service": "app", "workspaceFolder": "/work"});
        self.project(&config.to_string())
    }
}

impl Planned {
    fn stack(&self) -> &Compose {
        self.plan.compose.as_ref().unwrap()
    }

    fn service(&self, name: &str) -> &Sibling {
        self.stack().siblings.iter().find(|it| it.member.name == name).unwrap()
    }

    fn in_service(&self, name: &str, target: &str) -> Option<&MountSource> {
        self.service(name).mounts.iter().find(|mount| mount.target == target).map(|mount| &mount.source)
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(Into::into).collect()
}

/// The same image for each of these siblings.
fn database(names: &str) -> ImageFacts {
    let image = ImageFacts {
        user: "postgres".into(),
        env: words("A=image B=image C=image"),
        entrypoint: words("enter"),
        cmd: words("serve"),
        working_dir: "/srv".into(),
        volumes: words("/data"),
        stop_signal: "SIGINT".into(),
        health_check: Some(ImageHealthCheck {
            test: words("CMD-SHELL ready"),
            retries: 7,
            ..Default::default()
        }),
        ..ImageFacts::default()
    };
    let services = words(names).into_iter().map(|name| (name, image.clone())).collect();
    ImageFacts { services, ..ImageFacts::default() }
}

#[test]
fn a_service_is_laid_over_its_image() {
    let world = World::new();
    world.write("home/project/db.env", "B=file\nC='file'\n");
    let project = world.with_services(
        &[
            APP,
            "plain: {image: db}",
            "other: {image: db, entrypoint: run, healthcheck: {disable: true}}",
            "db: {image: db, command: fast, user: '5', working_dir: /, environment: [C=own, A], \
             env_file: [db.env, {path: none.env, required: false}], healthcheck: {interval: 2s}, \
             stop_signal: QUIT, stop_grace_period: 1m, restart: unless-stopped, links: [plain]}",
        ],
        "",
    );
    let planned = world.plan_on(&project, &database("plain other db"));
    let [plain, other, db] = ["plain", "other", "db"].map(|name| planned.service(name));
    assert_eq!([plain, other, db].map(|it| it.command.argv.join(" ")), ["enter serve", "run", "enter fast"]);
    assert_eq!([&plain.user, &plain.command.working_dir, &db.user], ["postgres", "/srv", "5"]);
    assert_eq!(db.env.values().collect::<Vec<_>>(), ["image", "file", "own"]);
    assert_eq!((plain.member.stop_signal, db.member.stop_signal), (2, 3));
    assert_eq!((db.member.restart, db.member.stop_grace), (Restart::Always, Duration::from_secs(60)));
    assert_eq!(db.member.depends_on[0].condition, Condition::Started);
    let check = db.member.health_check.as_ref().unwrap();
    assert_eq!(check.argv, words("/bin/sh -c ready"));
    assert_eq!((check.interval.as_secs(), check.timeout.as_secs(), check.retries), (2, 30, 7));
    assert_eq!(other.member.health_check, None);
}

#[test]
fn a_sibling_gets_nothing_of_the_host_without_a_grant() {
    let mut world = World::new();
    world.set("TOKEN", "canary-1");
    world.write("home/outside.env", "X=canary-2");
    world.write("home/canary-3/file", "");
    world.write("home/canary-4", "");
    let db = "db: {image: db, environment: [TOKEN], env_file: ../outside.env, secrets: [key], devices: [/dev/ttyUSB99], \
              volumes: ['../canary-3:/in', 'all:/all'], ports: ['0.0.0.0:80-82:80-82']}";
    let project = world.with_services(
        &[APP, db, "near: {image: db, network_mode: host}"],
        "volumes: {all: {external: true}}\nsecrets: {key: {file: ../canary-4}}",
    );
    let gifts =
        ["canary-1", "canary-2", "canary-3", "canary-4", "0.0.0.0", "Shared", r#""host_loopback":true"#];
    let planned = world.plan(&project);
    assert_eq!(gifts.map(|gift| planned.holds(gift)), [false; 7]);
    assert_eq!(planned.requests.len(), 8, "{:#?}", planned.requests);
    let mount = planned.requests.iter().find(|it| matches!(it.grant, Grant::Mount { .. })).unwrap();
    assert_eq!(mount.asker(), "the service db in a Compose file");

    world.trust(&project);
    assert_eq!(gifts.map(|gift| world.plan(&project).holds(gift)), [true; 7]);
}

#[test]
fn a_service_can_ask_for_the_display_and_for_a_gpu_in_both_spellings() {
    let world = World::new();
    let window = "window: {image: db, volumes: ['/run/user/7/${WAYLAND_DISPLAY}:/tmp/display']}";
    let project = world.with_services(&[APP, window], "");
    assert_eq!(world.plan(&project).in_service("window", "/tmp/display"), None);
    world.trust(&project);
    let (planned, wayland) = (world.plan(&project), Service::Desktop(crate::Desktop::Wayland));
    assert_eq!(planned.in_service("window", "/tmp/display"), Some(&MountSource::Socket(wayland)));
    assert!(planned.plan.services.contains(&wayland));

    let reserved = "deploy: {resources: {reservations: {devices: [{count: all, capabilities: [gpu]}]}}}";
    for (spelling, is_wish) in [("gpus: all", true), (reserved, true), ("gpus: []", false)] {
        let planned = world.plan(&world.with_services(&[APP, &format!("db: {{image: db, {spelling}}}")], ""));
        // Which of the two depends on the computer that runs this.
        let is_asked = planned.requests.iter().any(|request| request.grant == Grant::Gpu);
        assert_eq!(is_asked || planned.says("asks for a GPU"), is_wish, "{spelling}");
        assert!(!planned.says("honour"), "{:?}", planned.notices);
    }
}

#[test]
fn a_siblings_volumes_outlast_a_rebuild_and_can_be_lent() {
    let world = World::new();
    let services = [
        "app: {image: base, volumes: ['.:/work', /cache], volumes_from: ['db:ro']}",
        "db: {image: db, volumes: [/logs, 'named:/named', './new:/new', '/var/run/docker.sock:/var/run/docker.sock'], \
         tmpfs: ['/tmp:size=1k'], configs: [{source: motd, target: /motd, uid: '7'}]}",
        "plain: {image: db}",
    ];
    let project = world.with_services(&services, "volumes: {named: }\nconfigs: {motd: {content: hello}}");
    let planned = world.plan_on(&project, &database("db plain"));
    for (target, scope) in
        [("/data", VolumeScope::Sibling), ("/logs", VolumeScope::Sibling), ("/named", VolumeScope::Project)]
    {
        let source = planned.in_service("db", target);
        assert!(matches!(source, Some(MountSource::Volume(volume)) if volume.scope == scope));
        assert_eq!(planned.at(target), source);
        assert!(planned.plan.mounts.iter().any(|mount| mount.target == target && mount.read_only));
    }
    assert_ne!(planned.in_service("db", "/data"), planned.in_service("plain", "/data"));
    assert!(matches!(
        planned.at("/cache"),
        Some(MountSource::Volume(Volume { scope: VolumeScope::Anonymous, .. }))
    ));
    assert!(matches!(planned.in_service("db", "/tmp"), Some(MountSource::Tmpfs { size: Some(1024), .. })));
    assert_eq!(planned.at("/tmp"), None);
    assert_eq!(planned.in_service("db", "/var/run/docker.sock"), Some(&MountSource::Socket(Service::Engine)));
    let motd = TextFile { text: "hello".into(), uid: 7, gid: 0, mode: 0o444 };
    assert_eq!(planned.in_service("db", "/motd"), Some(&MountSource::Text(motd)));
    assert!(planned.missing_folders.contains(&world.folder.join("new")));
}

#[test]
fn a_link_where_another_service_can_write_stops_the_start() {
    let world = World::new();
    world.write("home/drop/file", "");
    world.write("home/private/file", "");
    symlink(world.path("home/private"), world.path("home/drop/link")).unwrap();
    let attempt = |mode: &str| {
        let writer = format!("writer: {{image: db, volumes: ['../drop:/drop:{mode}']}}");
        let project =
            world.with_services(&["app: {image: base, volumes: ['../drop/link:/in:ro']}", &writer], "");
        world.trust(&project);
        world.try_plan(&project)
    };
    assert!(attempt("ro").unwrap().at("/in").is_some());
    let error = attempt("rw").unwrap_err().to_string();
    assert!(error.contains("which the box could have made"), "{error}");
}

#[test]
fn the_users_own_guards_hold_in_a_sibling() {
    let mut world = World::new();
    world.write("home/project/src/key", "");
    world.use_settings("mounts = ['/dev/null:/work/src/key:ro', 'history:/history']");
    let planned =
        world.plan(&world.with_services(&[APP, "worker: {image: db, volumes: ['./src:/code']}"], ""));
    assert_eq!(planned.in_service("worker", "/code/key"), Some(&MountSource::Bind("/dev/null".into())));
    assert_eq!(planned.service("worker").mounts.len(), 2);
}

#[test]
fn a_sibling_cannot_mount_from_inside_a_guarded_folder() {
    let mut world = World::new();
    world.write("home/project/keys/one", "");
    world.write("home/project/.git/hooks/one", "");
    let worker = "worker: {image: db, volumes: ['./keys/one:/key', './.git/hooks:/hooks']}";
    let project = world.with_services(&[APP, worker], "");
    let seen = |planned: &Planned| -> Vec<_> {
        planned.service("worker").mounts.iter().map(|it| format!("{} {}", it.target, it.read_only)).collect()
    };
    assert_eq!(seen(&world.plan(&project)), ["/key false", "/hooks false"]);

    let git = world.folder.join(".git");
    world.use_settings(&format!(
        "mounts = ['type=tmpfs,target=/work/keys', '{}:/work/.git:ro']",
        git.display()
    ));
    let planned = world.plan(&project);
    assert_eq!(seen(&planned), ["/hooks true"]);
    assert!(planned.says("your own mount at /work/keys hides it"));
}

#[test]
fn services_share_stations_in_chains_and_either_direction() {
    let world = World::new();
    let services = [
        "app: {image: base, network_mode: 'service:middle'}",
        "middle: {image: db, network_mode: 'service:db'}",
        "db: {image: db, container_name: pg, ports: ['5432:5432'], networks: {default: {aliases: [sql]}, back: }}",
        "tail: {image: db, network_mode: 'service:app'}",
        "vault: {image: db, networks: [back]}",
        "alone: {image: db, network_mode: none}",
        "web: {image: db, ports: ['8080:80']}",
    ];
    let planned = world.plan(&world.with_services(&services, "networks: {back: {internal: true}}"));
    let station = |name| &planned.stack().stations[planned.service(name).member.station];
    assert_eq!(["middle", "db", "tail"].map(|name| planned.service(name).member.station), [0; 3]);
    assert_eq!(station("db").networks["default"], words("db pg sql app middle tail"));
    assert_eq!(
        ["db", "vault", "alone", "web"].map(|name| station(name).is_closed),
        [false, true, true, false]
    );
    assert_eq!((planned.plan.network.ports[0].box_port, station("web").ports[0].host_port), (5432, 8080));
    assert!(station("web").ports[0].host_address.is_loopback());
}

#[test]
fn siblings_are_pulled_or_built_under_the_builds_grants() {
    let world = World::new();
    world.write("home/lib/Dockerfile", "FROM lib");
    let services = [
        APP,
        "db: {image: db}",
        "api: {image: mine, build: {context: ../lib, args: {A: b}}}",
        "worker: {image: mine}",
        "tiny: {build: {dockerfile_inline: FROM tiny}}",
    ];
    let project = world.with_services(&services, "");
    let images = || service_images(&project, &ImageFacts::default(), &world.host, &world.decisions());
    let error = images().unwrap_err().to_string();
    assert!(error.starts_with("service api: ") && error.contains("not approved"), "{error}");

    let mut survey = world.survey(&project);
    survey.include_build(&project, &world.host, &world.decisions()).unwrap();
    world.decisions().approve(&survey.requests).unwrap();
    let origins = images().unwrap().into_values().map(|image| match image {
        ServiceImage::Registry(name) => name,
        ServiceImage::Build(plan) => match plan.base {
            BuildBase::Dockerfile(file) => file.text,
            BuildBase::Image(name) => name,
        },
    });
    assert_eq!(origins.collect::<Vec<_>>(), ["FROM lib", "db", "FROM tiny", "FROM lib"]);
}

#[test]
fn a_fault_names_its_service() {
    for (keys, fault) in [
        ("stop_signal: SIGNOPE", "invalid stop signal"),
        ("cap_add: [NOPE]", "invalid capability"),
        ("env_file: none.env", "does not exist"),
        ("volumes: [{type: bind, source: ./none, target: /in}]", "does not exist"),
        ("volumes: ['.:/.lbox/x']", "invalid mount target"),
    ] {
        let world = World::new();
        let project = world.with_services(&[APP, &format!("db: {{image: db, {keys}}}")], "");
        let error = world.try_plan(&project).unwrap_err().to_string();
        assert!(error.starts_with("service db: ") && error.contains(fault), "{error}");
    }
}
