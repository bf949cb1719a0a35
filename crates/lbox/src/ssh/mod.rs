//! The host's side of SSH.
//!
//! ```text
//! <data>/boxes/ID/ssh.json   the box's host key
//! <data>/ssh/config          the entries, which the user's own config includes
//! <data>/ssh/known_hosts     the public keys
//! ```
//!
//! The last two are written afresh from the first. Once they exist, they follow every box.

mod entry;
mod include;
mod proxy;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub use entry::Entry;
pub use include::Include;
use lbox_base::stored::{self, Stored};
use lbox_base::{Context as _, Dirs, Report, Result};
use lbox_ssh::HostKey;
use lbox_supervisor::boxes::{BoxDir, Record};
pub use proxy::proxy;

use crate::context::Context;
use crate::output;
use crate::process::Remote;

/// What follows a box's name in its host name.
pub const SUFFIX: &str = ".lbox";
const HEADER: &str = "# lbox writes this file, and overwrites any change.\n";

/// Brings the box's entry up to date, and sees that the user's SSH config includes it, asking for
/// consent unless `consented`. Gives the host name, `NAME.lbox`.
pub fn prepare_for_editor(context: &Context, remote: &Remote, consented: bool) -> Result<String> {
    let entry = register(context, &remote.dir, &remote.record)?;
    let include = Include::new(context);
    if !include.is_in_place()? {
        let (line, file) = (&include.line, include.user_config.display());
        let question = format!("Editors find boxes through {file}. Put this line at its top?\n    {line}\n");
        if !(consented || output::can_ask() && output::confirm(&question)?) {
            let report =
                Report::new(format!("the editor cannot find the box until {file} starts with `{line}`"));
            return Err(report.or_hint("`lbox ssh-config --install` adds that line"));
        }
        include.add(context)?;
    }
    Ok(entry.host)
}

/// Brings all entries up to date, and gives this box's.
pub fn register(context: &Context, dir: &BoxDir, record: &Record) -> Result<Entry> {
    let _lock = lock(&context.dirs)?;
    let program = entry::own_program(context)?;
    write_entries(context, &program)?;
    Entry::new(&record.name, &load_or_make_key(dir)?, &program, &context.dirs)
}

/// After a box was made, renamed or removed. Costs nothing for a user who has no entries.
pub fn refresh(context: &Context) {
    if !config_file(&context.dirs).exists() {
        return;
    }
    let written = lock(&context.dirs).and_then(|_lock| write_entries(context, &entry::own_program(context)?));
    if let Err(report) = written {
        output::advice(&report.during("the SSH entries are out of date"));
    }
}

/// How many entries are for boxes that are gone.
pub fn count_stale(context: &Context) -> usize {
    let records = BoxDir::all(&context.dirs).and_then(|all| all.iter().map(BoxDir::record).collect());
    let Ok::<Vec<_>, _>(records) = records else { return 0 };
    let known = fs::read_to_string(known_hosts_file(&context.dirs)).unwrap_or_default();
    let names = known.lines().filter_map(|line| line.split(' ').next()?.strip_suffix(SUFFIX));
    names.filter(|name| records.iter().flatten().all(|record| record.name != *name)).count()
}

pub fn config_file(dirs: &Dirs) -> PathBuf {
    dirs.data.join("ssh/config")
}

fn known_hosts_file(dirs: &Dirs) -> PathBuf {
    dirs.data.join("ssh/known_hosts")
}

fn key_file(dir: &BoxDir) -> PathBuf {
    dir.path().join("ssh.json")
}

fn host_key(context: &Context, dir: &BoxDir) -> Result<HostKey> {
    if let Some(key) = HostKey::load(&key_file(dir))? {
        return Ok(key);
    }
    // The new key must be pinned before a client sees it.
    refresh(context);
    lock(&context.dirs).and_then(|_lock| load_or_make_key(dir))
}

/// Needs the lock.
fn load_or_make_key(dir: &BoxDir) -> Result<HostKey> {
    match HostKey::load(&key_file(dir))? {
        Some(key) => Ok(key),
        None => HostKey::generate().and_then(|key| key.save(&key_file(dir)).map(|()| key)),
    }
}

/// Needs the lock.
fn write_entries(context: &Context, program: &Path) -> Result<()> {
    let (mut config, mut known_hosts) = (String::from(HEADER), String::from(HEADER));
    for (dir, record) in context.boxes()?.into_iter().filter(|(dir, _)| !dir.is_run()) {
        let entry =
            load_or_make_key(&dir).and_then(|key| Entry::new(&record.name, &key, program, &context.dirs));
        // What is wrong with one box is reported when that box is asked for.
        let Ok(entry) = entry else { continue };
        config += &format!("\n{}\n", entry.text);
        known_hosts += &format!("{} {}\n", entry.host, entry.host_key);
    }
    [(known_hosts_file(&context.dirs), known_hosts), (config_file(&context.dirs), config)]
        .iter()
        .filter(|(path, text)| !fs::read(path).is_ok_and(|old| old == text.as_bytes()))
        .try_for_each(|(path, text)| stored::replace(path, text.as_bytes()))
}

/// Keeps other lbox commands from changing keys, entries or the user's config.
fn lock(dirs: &Dirs) -> Result<File> {
    let path = dirs.data.join("ssh");
    Dirs::create_private(&path)?;
    let locked = File::open(&path).and_then(|folder| folder.lock().map(|()| folder));
    locked.with_context(|| format!("cannot lock {}", path.display()))
}
