//! The host's git, in the host's repository.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use lbox_base::{Context, Report, Result, text};
use tempfile::TempDir;

use crate::guard::Folder;

/// An unguarded box of the same project may have written the config. These are its ways to name a program
/// for the plumbing that is used here, apart from fetching, which the variables rule out, and the hooks that
/// [`Git::set_ref`] turns off.
const SETTINGS: [&str; 3] = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "log.showSignature=false"];
const VARIABLES: [(&str, &str); 4] = [
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("LC_ALL", "C"),
];

#[derive(Debug)]
pub struct Git {
    folder: PathBuf,
    search_path: OsString,
}

/// Holds a box's objects apart, so that the repository gets only those that a branch needs and that pass.
pub struct Quarantine<'a> {
    git: &'a Git,
    objects: TempDir,
}

impl Git {
    pub fn new(folder: PathBuf, search_path: &OsStr) -> Self {
        Self { folder, search_path: search_path.into() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The text of the `HEAD` in the folder `own`, unless it is detached.
    pub fn current_branch(&self, own: &Path) -> Option<String> {
        Folder::open(&self.folder).ok()?.text(&own.join("HEAD")).filter(|text| text.starts_with("ref: "))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", &self.search_path).envs(VARIABLES).current_dir("/");
        git.env("GIT_DIR", &self.folder).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        // A submodule's own work tree may be gone.
        git.env("GIT_WORK_TREE", "/").args(arguments);
        git
    }

    pub fn ask(&self, arguments: &[&str], input: &str) -> Result<String> {
        run(&mut self.command(arguments), as_file(input)?)
    }

    /// `arguments` are those of `update-ref`, which runs the hooks that the config itself names since git 2.54.
    pub fn set_ref(&self, arguments: &[&str]) -> Result<()> {
        let keys = self.ask(&["config", "--list", "--name-only", "--null"], "")?;
        let hooks = keys
            .split('\0')
            .filter(|key| key.starts_with("hook."))
            .filter_map(|key| key.strip_suffix(".event"));
        // Later versions take the event's name for all its hooks.
        let hooks: Vec<_> = hooks.chain(["hook.reference-transaction"]).collect();
        let mut git = self.command(&[&["update-ref", "--no-deref", "--create-reflog"], arguments].concat());
        git.env("GIT_CONFIG_COUNT", hooks.len().to_string());
        for (number, hook) in hooks.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{number}"), format!("{hook}.enabled"));
            git.env(format!("GIT_CONFIG_VALUE_{number}"), "false");
        }
        let hint =
            "the commits are still in the box; rename any branch of yours that is in the way, and try again";
        run(&mut git, Stdio::null()).map(drop).map_err(|report| Report { hint: Some(hint.into()), ..report })
    }

    pub fn quarantine(&self) -> Result<Quarantine<'_>> {
        let own = self.folder.join("objects");
        let make = || {
            // `git gc` deletes what a crash leaves under such a name.
            let objects = tempfile::Builder::new().prefix("tmp_objdir-lbox-").tempdir_in(&own)?;
            ["pack", "info"].iter().try_for_each(|name| fs::create_dir(objects.path().join(name)))?;
            fs::write(objects.path().join("info/alternates"), "..\n").map(|()| objects)
        };
        Ok(Quarantine {
            git: self,
            objects: make().with_context(|| format!("cannot write to {}", own.display()))?,
        })
    }
}

impl Quarantine<'_> {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut git = self.git.command(arguments);
        git.env("GIT_OBJECT_DIRECTORY", self.objects.path());
        git
    }

    /// Not strict, since a box that repacked has the host's whole history in its pack, flaws and all.
    pub fn receive(&self, pack: File) -> Result<()> {
        run(&mut self.command(&["index-pack", "--stdin"]), pack).map(drop)
    }

    pub fn ask(&self, arguments: &[&str], input: &str) -> Result<String> {
        run(&mut self.command(arguments), as_file(input)?)
    }

    /// How many commits lead to this object that no ref of the host has.
    pub fn count_new(&self, id: &str) -> Result<usize> {
        let count = self.ask(&["rev-list", "--count", id, "--not", "--all", "--"], "")?;
        count.trim().parse().context("git gave no count")
    }

    /// The ids of all that this object needs and no ref of the host has, one a line.
    pub fn list_new(&self, id: &str) -> Result<String> {
        self.ask(&["rev-list", "--objects", "--no-object-names", id, "--not", "--all", "--"], "")
    }

    /// The paths that are added or changed by the commits that lead to this one, and that no ref of the host has.
    pub fn paths_written(&self, id: &str) -> Result<BTreeSet<PathBuf>> {
        let commits = self.ask(&["rev-list", id, "--not", "--all", "--"], "")?;
        let list = [
            "diff-tree",
            "--stdin",
            "--root",
            "-r",
            "-c",
            "-z",
            "--name-only",
            "--no-commit-id",
            "--diff-filter=d",
        ];
        Ok(self.ask(&list, &commits)?.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// Copies these objects into the repository, through a strict fsck.
    pub fn admit(&self, objects: &str) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        let mut pack = tempfile::tempfile_in(self.objects.path()).context("cannot make a pack")?;
        let output = pack.try_clone().context("cannot make a pack")?;
        run(self.command(&["pack-objects", "--quiet", "--stdout"]).stdout(output), as_file(objects)?)?;
        pack.rewind().context("cannot read a pack")?;
        run(&mut self.git.command(&["index-pack", "--stdin", "--strict"]), pack).map(drop)
    }
}

/// A file, unlike a pipe, cannot fill up while git waits for its output to be read.
fn as_file(input: &str) -> Result<File> {
    let write = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(input.as_bytes())?;
        file.rewind().map(|()| file)
    };
    write().context("cannot write a temporary file")
}

fn run(git: &mut Command, input: impl Into<Stdio>) -> Result<String> {
    let output = git.stdin(input).output().context("cannot run git");
    let output = output.map_err(|report| report.or_hint("install git on the host"))?;
    if !output.status.success() {
        let said = text::one_line(&String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; "));
        let report = Report::new(format!("git says: {said}"));
        return Err(
            report.or_hint("the commits are still in the box; `git fsck --strict` there may say more")
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
