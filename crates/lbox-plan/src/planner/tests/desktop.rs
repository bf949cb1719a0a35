use super::*;
use crate::{Desktop, Service};

const WAYLAND: Service = Service::Desktop(Desktop::Wayland);

#[test]
fn the_usual_mounts_of_the_desktops_sockets_ask_for_their_servers() {
    let mut world = World::new();
    let run = world.path("run").display().to_string();
    world.set("XDG_RUNTIME_DIR", &run);
    let project = world.with(json!({
        "runArgs": [
            format!("-v{run}/${{localEnv:WAYLAND_DISPLAY}}:/tmp/${{localEnv:WAYLAND_DISPLAY}}:ro"),
            format!("-v{run}/pipewire-0:/tmp/pipewire-0"),
            format!("-v{run}/pulse:/tmp/pulse"),
        ],
        "containerEnv": { "XDG_RUNTIME_DIR": "/tmp" },
        "remoteEnv": { "WAYLAND_DISPLAY": "${localEnv:WAYLAND_DISPLAY}" },
    }));
    let refused = world.plan(&project);
    let asked: Vec<_> = refused.requests.iter().map(|request| request.grant.clone()).collect();
    assert_eq!(asked, Desktop::ALL.map(|(_, server)| Grant::Desktop { server }));
    assert!(!refused.holds("Desktop") && !refused.holds("wayland"));

    world.trust(&project);
    assert_eq!(world.plan(&project).at("/tmp/wayland-0"), Some(&MountSource::Socket(WAYLAND)));
    // The answers hold under another display.
    world.set("WAYLAND_DISPLAY", "second");
    let planned = world.plan(&project);
    assert_eq!(planned.at("/tmp/second"), Some(&MountSource::Socket(WAYLAND)));
    assert!(planned.at("/tmp/pulse/native").is_some() && !planned.holds(&run));
    assert_eq!(planned.plan.container_env["WAYLAND_DISPLAY"], WAYLAND.socket());
    assert_eq!(planned.plan.container_env["XDG_RUNTIME_DIR"], "/tmp");
    assert!(planned.plan.remote_env.is_empty());
}

#[test]
fn an_image_must_ask_and_the_user_need_not() {
    let mut world = World::new();
    let wish = json!({ "lbox": { "desktop": ["wayland"], "devices": ["/dev/ttyUSB99"] } });
    let (project, image) = (world.with(json!({})), labelled(&json!([{ "customizations": wish }])));
    let planned = world.plan_on(&project, &image);
    assert_eq!(planned.requests.iter().map(|it| it.source).collect::<Vec<_>>(), [Source::Image; 2]);
    assert!(!planned.plan.services.contains(&WAYLAND));

    let before = world.survey(&project).limits;
    world.use_settings("desktop = ['wayland']\ndevices = ['/dev/ttyUSB99']\nenv.WAYLAND_DISPLAY = 'own'");
    let planned = world.plan_on(&project, &image);
    assert!(planned.requests.is_empty() && planned.plan.services.contains(&WAYLAND));
    assert!(planned.says("no such device"));
    assert_eq!(planned.plan.container_env["WAYLAND_DISPLAY"], "own");
    assert!(before.loosened_by(&world.survey(&project).limits).is_empty());
}

#[test]
fn what_is_never_given_is_not_asked_for_and_nonsense_is_an_error() {
    let world = World::new();
    let arguments = ["--device=/dev/mem", "-v/dev:/host", "--device=/dev/fd/0", "-v/dev/urandom:/dev/random"];
    let planned = world.plan(&world.with(json!({ "runArgs": arguments })));
    assert!(planned.requests.is_empty() && planned.at("/host").is_none());
    assert!(planned.says("/dev/mem is never") && planned.says("every device") && planned.says("no device"));
    assert_eq!(planned.at("/dev/random"), Some(&MountSource::Bind("/dev/urandom".into())));

    assert!(world.try_plan(&world.with(json!({ "runArgs": ["--device=/etc/passwd"] }))).is_err());
    for text in ["devices = ['dri']", "desktop = ['x11']"] {
        world.write_settings(text);
        assert!(world.settings(None).is_err(), "{text}");
    }
}
