use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::time::SystemTime;

use lbox_base::Dirs;
use rustix::fs::{CWD, FileType, Mode, mknodat, stat};
use tempfile::TempDir;

use crate::context::memory::Memory;
use crate::context::{Context, Wanted};

/// A context, and a secret beside it.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        for name in ["app/folder/file", "outside/file"] {
            fs::create_dir_all(home.path(name).parent().unwrap()).unwrap();
            fs::write(home.path(name), name).unwrap();
        }
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn context(&self) -> lbox_base::Result<Context> {
        Context::open(&self.path("app"), Some(&self.path("app/folder/Dockerfile")))
    }

    fn digest(&self) -> String {
        self.context().unwrap().digest(Wanted::Mount("."), &Dirs::new(self.0.path(), |_| None)).unwrap()
    }

    fn swap_for_link(&self, name: &str, target: &str) {
        fs::rename(self.path(name), self.path("gone")).unwrap();
        symlink(self.path(target), self.path(name)).unwrap();
    }
}

#[test]
fn a_digest_follows_all_that_a_layer_would_and_nothing_else() {
    let home = Home::new();
    let (file, other) = (home.path("app/folder/file"), home.path("app/other"));
    fs::write(home.path("app/.dockerignore"), "*.log").unwrap();
    let mut seen = vec![home.digest()];
    File::open(&file).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    fs::write(home.path("app/a.log"), "").unwrap();
    assert_eq!(home.digest(), seen[0]);

    let remove = || fs::remove_file(&other);
    let changes: [&dyn Fn() -> std::io::Result<()>; 8] = [
        &|| fs::write(&file, "app/folder/FILE"),
        &|| fs::set_permissions(&file, Permissions::from_mode(0o700)),
        &|| fs::copy(&file, &other).map(drop),
        &|| remove().and_then(|()| fs::hard_link(&file, &other)),
        &|| remove().and_then(|()| symlink("a", &other)),
        &|| remove().and_then(|()| symlink("b", &other)),
        &|| fs::rename(&other, home.path("app/folder/other")),
        &|| fs::create_dir(&other),
    ];
    for (index, change) in changes.iter().enumerate() {
        change().unwrap();
        assert!(!seen.contains(&home.digest()), "change {index} went unnoticed");
        seen.push(home.digest());
    }
}

#[test]
fn a_link_swapped_in_after_the_listing_is_not_followed() {
    for (name, target) in [("app/folder/file", "outside/file"), ("app/folder", "outside")] {
        let home = Home::new();
        let files = home.context().unwrap().files;
        let found = files.exactly("folder".as_ref()).unwrap();
        assert!(files.open(&found.entries[1]).is_ok());
        home.swap_for_link(name, target);
        assert_eq!(fs::read(home.path("app/folder/file")).unwrap(), b"outside/file", "the control");
        assert!(files.open(&found.entries[1]).is_err());
    }
}

#[test]
fn a_context_that_became_a_link_is_refused() {
    let home = Home::new();
    assert!(home.context().is_ok());
    home.swap_for_link("app", "outside");
    assert!(home.context().unwrap_err().message.contains("leads through a symlink"));
}

#[test]
fn a_fifo_is_never_waited_for() {
    let home = Home::new();
    let make_fifo = |name| mknodat(CWD, home.path(name), FileType::Fifo, Mode::RWXU, 0).unwrap();
    let files = home.context().unwrap().files;
    let found = files.exactly("folder/file".as_ref()).unwrap();
    fs::remove_file(home.path("app/folder/file")).unwrap();
    make_fifo("app/folder/file");
    assert!(files.open(&found.entries[0]).is_err());
    make_fifo("app/.dockerignore");
    assert!(home.context().unwrap_err().message.contains("not a regular file"));
}

#[test]
fn the_ignore_file_is_the_dockerfiles_own_and_never_one_outside() {
    let home = Home::new();
    let is_shown = || home.context().unwrap().files.exactly("folder/file".as_ref()).is_ok();
    fs::write(home.path("outside/rules"), "folder").unwrap();
    symlink("../outside/rules", home.path("app/.dockerignore")).unwrap();
    assert!(is_shown());
    fs::rename(home.path("outside"), home.path("app/outside")).unwrap();
    assert!(!is_shown());
    fs::write(home.path("app/folder/Dockerfile.dockerignore"), "other").unwrap();
    assert!(is_shown());
}

#[test]
fn a_hash_is_remembered_only_for_a_settled_file_as_it_was() {
    let home = Home::new();
    let load = || Memory::load(&home.path("cache"), "step");
    let fresh = stat(home.path("outside/file")).unwrap();
    let (mut old, mut changed, mut recent) = (fresh, fresh, fresh);
    old.st_ctime -= 60;
    changed.st_ctime -= 30;
    recent.st_ctime += 600;
    let mut memory = load();
    memory.note(&old, &old, [1; 32]);
    memory.note(&old, &changed, [2; 32]);
    memory.note(&recent, &recent, [3; 32]);
    memory.save();
    assert_eq!([old, changed, recent].map(|stat| load().recall(&stat)), [Some([1; 32]), None, None]);

    let file = fs::read_dir(home.path("cache/context-hashes-v1")).unwrap().next().unwrap().unwrap().path();
    let mut torn = fs::read(&file).unwrap();
    torn[60] ^= 1;
    fs::write(file, torn).unwrap();
    assert_eq!(load().recall(&old), None);
}
