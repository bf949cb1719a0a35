//! One build context, and both builders at work on it.

use std::fs;

use serde_json::Value;

use super::departures::MOUNT_POINTS;
use super::snapshot::{ABSENT, Snapshot};
use crate::build::site::{Site, archive};
use crate::rig::{Project, Registry, Run, World, cached, json, repository};

/// Git keeps neither these modes nor an empty folder, so the context is made here.
const CONTEXT: &str = "
    umask 022
    mkdir -p tree/sub tree/empty
    for name in a.txt b.txt 'with space.txt' run.sh private not-an-archive.tar.gz \
        tree/top.md tree/.hidden tree/sub/deep.md tree/sub/tool
    do echo \"this is $name\" > \"$name\"; done
    chmod 755 run.sh tree/sub/tool; chmod 600 private; chmod 664 b.txt; chmod 750 tree/sub
    ln -s a.txt link; ln -s sub/deep.md tree/relative; ln -s /etc/passwd tree/absolute; ln -s absent tree/dangling
    for packer in gzip bzip2 xz; do $packer --keep archive.tar; done
";

/// A Dockerfile of `fixtures/dockerfiles`. A first line of `# build: JSON` adds to its `build` keys.
pub struct Case {
    pub name: String,
    pub text: String,
    pub ignore: Option<String>,
}

impl Case {
    pub fn all() -> Vec<Self> {
        let read = |entry: std::io::Result<fs::DirEntry>| {
            let path = entry.unwrap().path();
            let name = path.file_name()?.to_str()?.strip_suffix(".Dockerfile")?.to_owned();
            let ignore = fs::read_to_string(path.with_extension("Dockerfile.dockerignore")).ok();
            Some(Self { name, text: fs::read_to_string(&path).unwrap(), ignore })
        };
        let folder = fs::read_dir(repository().join("fixtures/dockerfiles")).unwrap();
        let mut cases: Vec<_> = folder.filter_map(read).collect();
        cases.sort_by(|one, other| one.name.cmp(&other.name));
        cases
    }

    fn build_keys(&self) -> Value {
        let given = self.text.lines().next().and_then(|line| line.strip_prefix("# build: "));
        serde_json::from_str(given.unwrap_or("{}")).unwrap()
    }
}

pub struct Builders<'a> {
    world: &'a World,
    project: Project<'a>,
    _site: Site,
}

impl<'a> Builders<'a> {
    pub fn new(world: &'a World) -> Self {
        let project = world.folder("project");
        project.write("context/archive.tar", archive());
        project.command("sh").args(["-ec", CONTEXT]).dir("context").ok();
        let settings = world.folder(".config/containers");
        settings.write("policy.json", r#"{"default": [{"type": "insecureAcceptAnything"}]}"#);
        settings.write("storage.conf", "[storage]\ndriver = 'overlay'\n");
        settings.write("registries.conf", "[[registry]]\nlocation = 'localhost:5000'\ninsecure = true\n");
        world.folder("tmp");
        Self { world, project, _site: Site::start(world) }
    }

    pub fn lbox(&self, case: &Case) -> Result<Snapshot, String> {
        let mut keys = case.build_keys();
        keys["dockerfile"] = format!("../{}", self.write(case)).into();
        keys["context"] = "../context".into();
        self.project.configure(json!({ "build": keys }));
        let reference = format!("{}/lbox:{}", Registry::ADDRESS, case.name);
        self.finish(self.project.lbox(["build", "--trust", "--push", &reference]), &reference)
    }

    pub fn buildah(&self, case: &Case) -> Result<Snapshot, String> {
        let keys = case.build_keys();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let args = keys["args"].as_object().into_iter().flatten();
        let reference = format!("{}/buildah:{}", Registry::ADDRESS, case.name);
        let run = (self.project.command(cached("buildah/bin/buildah")))
            .env("PATH", format!("{}:{}", cached("buildah/bin").display(), Run::PATH))
            .env("TMPDIR", self.world.user.home.join("tmp"))
            .env("XDG_RUNTIME_DIR", self.world.user.home.join("tmp"))
            // Only Docker's format has room for SHELL, ONBUILD and HEALTHCHECK.
            .args([
                "build",
                "--format=docker",
                "--identity-label=false",
                "--isolation=rootless",
                "--runtime=runc",
                "--network=host",
            ])
            .args(args.map(|(name, value)| format!("--build-arg={name}={}", text(value))))
            .args(keys.get("target").map(|target| format!("--target={}", text(target))))
            .args(keys["options"].as_array().into_iter().flatten().map(text))
            // It looks for such a file only in the context.
            .args(case.ignore.as_ref().map(|_| format!("--ignorefile={}.Dockerfile.dockerignore", case.name)))
            .args(["--file", &self.write(case), "--tag", &format!("docker://{reference}"), "context"]);
        let mut snapshot = self.finish(run, &reference)?;
        MOUNT_POINTS.iter().for_each(|folder| snapshot.set(folder, ABSENT));
        Ok(snapshot)
    }

    fn write(&self, case: &Case) -> String {
        let name = format!("{}.Dockerfile", case.name);
        self.project.write(&name, &case.text);
        if let Some(ignore) = &case.ignore {
            self.project.write(format!("{name}.dockerignore"), ignore);
        }
        name
    }

    fn finish(&self, build: Run, reference: &str) -> Result<Snapshot, String> {
        let output = build.output();
        if output.code == 0 {
            Ok(Snapshot::of(&self.world.registry, reference))
        } else {
            Err(output.to_string())
        }
    }
}
