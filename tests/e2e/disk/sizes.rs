//! Input past a stated size, and input with no end, is refused by an error that says why.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::symlink;

use crate::build::{build, on_busybox};
use crate::features::{id, publish_files};
use crate::rig::*;

#[test]
fn a_projects_files_are_refused_if_huge_or_endless() {
    let world = World::new();
    let project = world.folder("app");
    let image = json!({ "image": BUSYBOX });
    let dockerfile = json!({ "build": { "dockerfile": "Dockerfile" } });
    let compose = json!({ "dockerComposeFile": "compose.yml", "service": "app", "workspaceFolder": "/w" });
    let env_file = json!({ "image": BUSYBOX, "runArgs": ["--env-file", ".devcontainer/vars"] });
    let feature = json!({ "image": BUSYBOX, "features": { "./tool": {} } });
    let write_sound_files = || {
        project.write(".devcontainer/Dockerfile", format!("FROM {BUSYBOX}\n"));
        project.write(".devcontainer/compose.yml", format!("services: {{ app: {{ image: '{BUSYBOX}' }} }}"));
        project.write(".devcontainer/tool/devcontainer-feature.json", r#"{"id":"tool","version":"1"}"#);
        project.write(".devcontainer/tool/install.sh", "");
    };
    let mut problems = Vec::new();
    for (config, name, limit) in [
        (&image, ".devcontainer/devcontainer.json", "1 MiB"),
        (&image, ".lboxignore", "64 KiB"),
        (&env_file, ".devcontainer/vars", "1 MiB"),
        (&dockerfile, ".devcontainer/Dockerfile", "1 MiB"),
        (&dockerfile, ".devcontainer/.dockerignore", "1 MiB"),
        (&compose, ".devcontainer/compose.yml", "1 MiB"),
        (&compose, ".devcontainer/.env", "1 MiB"),
        (&feature, ".devcontainer/tool/devcontainer-feature.json", "1 MiB"),
        (&feature, ".devcontainer/devcontainer-lock.json", "1 MiB"),
    ] {
        project.configure(config);
        write_sound_files();
        let path = project.path.join(name);
        let mut expect = |what: &str, words: &str| {
            let output = project.lbox(["up", "--trust"]).output();
            let file = name.rsplit('/').next().unwrap();
            if output.code != 1 || !output.stderr.contains(file) || !output.stderr.contains(words) {
                problems.push(format!("{name} as {what}: {output}"));
                project.lbox(["rm", "--force"]).output();
            }
            fs::remove_file(&path).unwrap();
        };
        project.write(name, "");
        fs::File::create(&path).unwrap().set_len(1 << 40).unwrap();
        expect("a terabyte", limit);
        project.command("mkfifo").arg(&path).ok();
        expect("a FIFO", "");
        // In a context, a link is resolved with the context as `/`, so that one leads nowhere.
        if !name.ends_with(".dockerignore") {
            symlink("/dev/zero", &path).unwrap();
            expect("/dev/zero", "");
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));

    let level = |n: u32| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    project.configure(compose);
    project.write(
        ".devcontainer/compose.yml",
        format!("x-0: &a0 ha\n{}", (1..12).map(level).collect::<String>()),
    );
    project.lbox(["up"]).fails().says("32 MiB");
}

#[test]
fn what_a_server_sends_is_refused_if_huge_or_endless() {
    let world = World::new();
    let answer = |head: &str, mut stream: std::net::TcpStream| {
        let length = if head.contains("/stated") { "Content-Length: 1099511627776\r\n" } else { "" };
        write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n{length}\r\n")?;
        // What states its size gets no body, so only that statement can have it refused.
        if head.contains("/endless") {
            io::copy(&mut io::repeat(b' '), &mut stream).map(drop)
        } else {
            Ok(())
        }
    };
    let _registry = Server::tcp(("127.0.0.1", 5001), move |mut stream| {
        let mut head = [0; 4096];
        let length = io::Read::read(&mut stream, &mut head)?;
        answer(&String::from_utf8_lossy(&head[..length]), stream)
    });
    for name in ["localhost:5001/stated", "localhost:5001/endless"] {
        world.lbox(["pull", name]).fails().says("manifest is larger than the limit of 4 MiB");
    }

    let mut manifest = world.registry.blob_json(&world.registry.digest_of(BUSYBOX));
    manifest["mediaType"] = "application/vnd.oci.image.manifest.v1+json".into();
    manifest["layers"][0]["size"] = (1u64 << 40).into();
    world.registry.publish("huge", &manifest);
    world.lbox(["pull", "localhost:5000/huge"]).fails().says("layer is larger than the limit of 64 GiB");

    let holes = Layer::new().pax("size", (2u64 << 30).to_string()).file("holes", "");
    publish_files(&world, "bomb", holes);
    let project = world.project("feature", json!({ "image": BUSYBOX, "features": { id("bomb"): {} } }));
    build(&project).fails().says("holds more than 1 GiB");

    let _site = world.on_internet(|| Server::requests_to((PUBLIC_ADDRESS, 80), answer));
    let project = on_busybox(&world, "download", &format!("ADD http://{PUBLIC_ADDRESS}/stated /"));
    build(&project).fails().says("download is larger than the limit of 16 GiB");
}
