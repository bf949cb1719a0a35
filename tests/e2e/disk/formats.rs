//! Every file of a well-used data folder has a version, and a newer one is refused by name.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::data;
use crate::rig::*;

#[derive(Clone, Copy)]
enum Format {
    /// JSON, with the command that needs it.
    ReadBy(&'static str),
    /// JSON that lbox does without.
    Optional,
    /// JSON lines.
    Lines,
    /// Never read back, or versioned by its folder's name or by the JSON file beside it.
    Other,
}
use Format::*;

/// By the start and the end of the path. The first that fits counts.
const FORMATS: &[(&str, &str, Format)] = &[
    ("ids.json", "", ReadBy("up")),
    ("boxes/", "/box.json", ReadBy("up")),
    ("boxes/", "/files.json", ReadBy("up")),
    ("boxes/", "/progress.json", ReadBy("up")),
    ("boxes/", "/authority.json", ReadBy("up")),
    ("boxes/", "/ssh.json", ReadBy("ssh-config")),
    ("boxes/", "/review/manifest.json", ReadBy("diff")),
    ("boxes/", ".after", Other),
    ("boxes/", "/review/stamps", Other),
    ("boxes/", "/review/clock", Other),
    ("boxes/", "/log", Other),
    ("boxes/", "/audit.jsonl", Lines),
    ("boxes/", "/audit.jsonl.runs", Lines),
    ("boxes/", "/audit.jsonl.commands", Lines),
    ("boxes/", "/audit.rules.json", ReadBy("up")),
    ("boxes/", "/seeded.json", ReadBy("up")),
    ("boxes/", "/journal.json", ReadBy("apply --undo")),
    ("traces/", ".json", ReadBy("up --name other")),
    ("volumes/", "/volume.json", ReadBy("up")),
    ("trust/", ".json", ReadBy("up")),
    ("masks/", ".json", ReadBy("up")),
    ("secrets/", ".json", ReadBy("secret ls")),
    ("keys/v1/", ".key", Other),
    ("keys/", ".json", ReadBy("keys list")),
    ("agent/session.json", "", Optional),
    ("images/v1/references.json", "", ReadBy("images")),
    ("images/v1/images/", ".json", ReadBy("images")),
    ("images/v1/layers/", "/layer.json", ReadBy("pull localhost:5000/busybox")),
    ("images/v1/layers/", "/pulled.json", Optional),
    ("images/v1/built/", "/layer.json", Optional),
    ("ssh/", "", Other),
];

/// Each with a command that uses its version 1.
const FOLDERS: [(&str, &str); 5] = [
    ("images/v99", "images"),
    ("images/v99", "gc"),
    ("keys/v99", "keys list"),
    ("reowned-v99", "up"),
    ("build-caches-v99", "build --no-cache"),
];

/// Leaves out locks, which are empty, and the files of images, boxes and volumes.
fn own_files(folder: &Path, found: &mut Vec<PathBuf>) {
    const CONTENT: [&str; 7] = ["fs", "changes", "work", "data", "private", "reowned-v1", "build-caches-v1"];
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let file = entry.metadata().unwrap();
        if file.is_dir() && !CONTENT.iter().any(|name| entry.file_name() == *name) {
            own_files(&entry.path(), found);
        } else if file.is_file() && file.len() > 0 {
            found.push(entry.path());
        }
    }
}

fn use_well(world: &World) -> Project<'_> {
    let project = world.project(
        "app",
        json!({
            "build": { "dockerfile": "Dockerfile" },
            "mounts": ["type=volume,source=kept,target=/kept", "type=bind,source=${localEnv:HOME}/other,target=/other"],
            "postCreateCommand": "true",
        }),
    );
    project.write(
        ".devcontainer/Dockerfile",
        format!("FROM {BUSYBOX}\nRUN --mount=type=cache,target=/c true\n"),
    );
    project.write(".lboxignore", "private\n");
    project.write("private", "");
    project.write("../other/file", "");
    project.command("git").args(["init", "--quiet"]).ok();
    project.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "words", "-f", "../key"]).ok();
    project.lbox(["secret", "add", "TOKEN", "--host", "api.example.org"]).stdin("a long value").ok();
    project.lbox(["keys", "import", "own", "../key"]).ok();
    project.lbox(["keys", "attach", "own"]).ok();
    lbox(&project, "up --trust --review").env("SSH_AUTH_SOCK", "/tmp/agent").ok();
    project.sh("echo reviewed > file").ok();
    for command in [
        "apply file",
        "up --no-review",
        "ssh-config",
        "stop",
        "up --name other",
        "rm -f --volumes --name other",
    ] {
        lbox(&project, command).ok();
    }
    project
}

fn lbox(project: &Project<'_>, command: &str) -> Run {
    project.lbox(command.split(' ')).env("LBOX_NO_IDMAP", "1")
}

/// What went wrong, unless the command names the path and its version.
fn refusal(project: &Project<'_>, command: &str, path: &Path) -> Option<String> {
    let output = lbox(project, command).output();
    if command == "up" {
        lbox(project, "stop").output();
    }
    let is_named = output.stderr.contains(&format!("{} has format version 99", path.display()));
    (!is_named).then(|| format!("{} is not refused by {output}", path.display()))
}

#[test]
fn every_stored_file_has_a_version_and_a_newer_one_is_refused_by_name() {
    let world = World::new();
    let (project, mut files, mut problems) = (use_well(&world), Vec::new(), Vec::new());
    own_files(&data(&world), &mut files);

    let mut unseen: Vec<_> = FORMATS.iter().map(|(start, end, _)| (start, end)).collect();
    for path in files {
        let name = path.strip_prefix(data(&world)).unwrap().to_str().unwrap();
        let content = fs::read(&path).unwrap();
        let Some((start, end, format)) =
            FORMATS.iter().find(|it| name.starts_with(it.0) && name.ends_with(it.1))
        else {
            problems.push(format!("{name} is in no row here: {:.100}", String::from_utf8_lossy(&content)));
            continue;
        };
        unseen.retain(|row| *row != (start, end));
        if matches!(format, Other) {
            continue;
        }
        let documents = serde_json::Deserializer::from_slice(&content).into_iter();
        let mut documents: Vec<Value> = documents.map(Result::unwrap).collect();
        assert!(documents.iter().all(|document| document["version"] == 1), "{name} has no version");
        documents[0]["version"] = 99.into();
        let newer = documents[0].to_string() + "\n";
        fs::write(&path, &newer).unwrap();
        match format {
            ReadBy(command) => {
                problems.extend(refusal(&project, command, &path));
                if fs::read_to_string(&path).ok() != Some(newer) {
                    problems.push(format!("the newer {name} was overwritten"));
                }
            }
            Lines => _ = lbox(&project, "audit").ok().prints("format version 99"),
            Optional | Other => {}
        }
        world.user.write(&path, content);
    }
    problems.extend(unseen.iter().map(|(start, end)| format!("no file is {start}…{end}")));

    for (name, command) in FOLDERS {
        let path = data(&world).join(name);
        world.user.create_folder(&path);
        problems.extend(refusal(&project, command, &path));
        fs::remove_dir(path).unwrap();
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    project.sh("true").ok();
}
