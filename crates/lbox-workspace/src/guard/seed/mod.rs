//! Brings a box's private git files up to date with the host's, at each start.
//!
//! What was handed over last time is remembered, so what the box has changed since can be left alone.

mod config;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lbox_base::stored::Stored;
use lbox_base::text::short_hash;
use lbox_base::{Context, Report, Result};
use lbox_git::syntax;
use serde::{Deserialize, Serialize};

use super::folder::Content;
use super::{Folder, layout};

const CONFIGS: [&str; 2] = ["config", "config.worktree"];
const FILES: [&str; 4] = ["commondir", "description", "gitdir", "hooks"];
const FOLDERS: [&str; 2] = ["hooks", "info"];

/// By path in the git folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Seeded {
    configs: BTreeMap<String, config::Values>,
    /// A hash of each.
    files: BTreeMap<String, String>,
}

impl Stored for Seeded {
    const VERSION: u32 = 1;
}

/// Gives the box's side of the git folder `real`, which is kept in `store`. The box must be stopped.
pub fn seed(real: &Folder, store: &Path, notices: &mut Vec<String>) -> Result<Folder> {
    let step = || format!("cannot prepare the box's git settings in {}", store.display());
    let hint = |report: Report| report.or_hint("delete that folder to start again from the host's settings");
    let (private, record) = (store.join("private"), store.join("seeded.json"));
    let private =
        std::fs::create_dir_all(&private).and_then(|()| Folder::open(&private)).with_context(step)?;
    let last = Seeded::load(&record).map_err(hint)?.unwrap_or_default();
    let mut seeder = Seeder { real, private: &private, last: &last, next: Seeded::default(), notices };
    let mut files: BTreeSet<_> = last.files.keys().map(PathBuf::from).collect();
    for git in layout::git_folders(real) {
        for name in CONFIGS {
            seeder.config(&git.join(name)).with_context(step).map_err(hint)?;
        }
        files.extend(FILES.map(|name| git.join(name)));
        for folder in FOLDERS.map(|name| git.join(name)) {
            // The box may have put something else there, which is its own affair.
            let _ = real.child(&folder).and_then(|_| private.ensure(&folder));
            list(real, &folder, &mut files);
        }
    }
    for path in files {
        // The box may have made `hooks` a link.
        if let Some(error) = seeder.file(&path).err().filter(|it| it.kind() != io::ErrorKind::NotADirectory) {
            seeder.notices.push(format!("cannot update the box's .git/{}: {error}", path.display()));
        }
    }
    if seeder.next != last {
        seeder.next.save(&record)?;
    }
    Ok(private)
}

/// Keeps git in the box from pruning a linked worktree, whose host path it cannot see.
pub fn lock_worktree(private: &Folder) -> Result<()> {
    let reason = Content::text("it is the box's workspace\n");
    private.put("locked".as_ref(), Some(&reason)).context("cannot lock the box's worktree")
}

/// Tells the submodule with this git folder where the box has its files.
pub fn set_work_tree(private: &Folder, git: &Path, tree: &Path) -> Result<()> {
    let path = git.join("config");
    let Some(Ok(mut entries)) = private.text(&path).map(|text| syntax::parse(&text)) else { return Ok(()) };
    let wanted = syntax::Entry { key: "core.worktree".into(), value: Some(tree.to_string_lossy().into()) };
    if entries.contains(&wanted) {
        return Ok(());
    }
    entries.retain(|entry| entry.key != wanted.key);
    entries.push(wanted);
    let written = private.put(&path, Some(&Content::text(config::write(&entries))));
    written.with_context(|| format!("cannot update the box's .git/{}", path.display()))
}

/// Each config in the git folder `real` that holds credentials, with its text without them.
pub fn cleaned_configs(real: &Folder) -> Vec<(PathBuf, String)> {
    let paths = layout::git_folders(real).into_iter().flat_map(|git| CONFIGS.map(|name| git.join(name)));
    let clean = |path: PathBuf| {
        let whole = syntax::parse(&real.text(&path)?).ok()?;
        let cleaned = config::without_credentials(&whole);
        (cleaned != whole).then(|| (path, config::write(&cleaned)))
    };
    paths.filter_map(clean).collect()
}

pub fn credentials_notice(config: &Path) -> String {
    let name = config.display();
    format!("the credentials in .git/{name} stay on the host; `lbox secret` lets a box use a token unseen")
}

fn list(real: &Folder, folder: &Path, files: &mut BTreeSet<PathBuf>) {
    // Samples are never run, and copying them would slow every first start.
    for name in real.names(folder).into_iter().filter(|name| !name.as_bytes().ends_with(b".sample")) {
        list(real, &folder.join(&name), files);
        files.insert(folder.join(name));
    }
}

struct Seeder<'a> {
    real: &'a Folder,
    private: &'a Folder,
    last: &'a Seeded,
    next: Seeded,
    notices: &'a mut Vec<String>,
}

impl Seeder<'_> {
    fn config(&mut self, path: &Path) -> io::Result<()> {
        let name = path.to_string_lossy().into_owned();
        let (host, own) = (self.real.text(path), self.private.text(path));
        if host.is_none() && own.is_none() {
            return Ok(());
        }
        let whole = syntax::parse(&host.unwrap_or_default()).unwrap_or_else(|error| {
            self.notices.push(format!("the box does not get .git/{name}: {error}"));
            Vec::new()
        });
        let host = config::without_credentials(&whole);
        let (seeded, values) = (self.last.configs.get(&name), config::values(&host));
        if host != whole && seeded != Some(&values) {
            self.notices.push(credentials_notice(path));
        }
        let own = own.and_then(|text| syntax::parse(&text).ok());
        let mut merged = match (&own, seeded) {
            (Some(own), Some(seeded)) => config::merge(seeded, &host, own),
            (Some(own), None) => config::merge(&config::Values::new(), &host, own),
            (None, _) => host,
        };
        if path.ends_with("config") {
            config::force(&mut merged);
        }
        self.next.configs.insert(name, values);
        if own.is_some_and(|own| config::values(&own) == config::values(&merged)) {
            return Ok(());
        }
        self.private.put(path, Some(&Content::text(config::write(&merged))))
    }

    fn file(&mut self, path: &Path) -> io::Result<()> {
        let name = path.to_string_lossy().into_owned();
        let host = self.real.content(path);
        let (now, seeded) = (host.as_ref().map(hash), self.last.files.get(&name));
        if now.as_ref() != seeded && self.private.content(path).as_ref().map(hash).as_ref() == seeded {
            self.private.put(path, host.as_ref())?;
        }
        self.next.files.extend(now.map(|hash| (name, hash)));
        Ok(())
    }
}

fn hash(content: &Content) -> String {
    match content {
        Content::File { bytes, mode } => format!("{mode:o} {}", short_hash(bytes, 32)),
        Content::Link(target) => format!("link {}", short_hash(target.as_os_str().as_bytes(), 32)),
    }
}
