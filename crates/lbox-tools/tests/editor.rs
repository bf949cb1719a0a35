//! Editors laid out as their packages do, with the machine's own programs standing in for node.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use lbox_tools::{Editor, Error, Flavor};

/// Any dynamically linked program.
const PROGRAM: &str = "/bin/echo";

struct Tree {
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Tree {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("é, a tree").tempdir().unwrap();
        Self { path: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    fn at(&self, name: &str) -> PathBuf {
        let path = self.path.join(name.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.at(name), content).unwrap();
        self
    }

    fn link(&self, name: &str, target: impl AsRef<Path>) -> &Self {
        symlink(target, self.at(name)).unwrap();
        self
    }

    fn program(&self, name: &str) -> &Self {
        self.write(name, fs::read(PROGRAM).unwrap())
    }

    fn code_server(&self, app: &str) -> &Self {
        self.write(&format!("{app}/out/node/entry.js"), "").openvscode_server(&format!("{app}/lib/vscode"))
    }

    fn openvscode_server(&self, app: &str) -> &Self {
        for name in ["out/server-main.js", "out/server-cli.js", "product.json"] {
            self.write(&format!("{app}/{name}"), "{}");
        }
        self
    }

    /// Copies the loader and libraries of [`PROGRAM`] to the same paths in the tree.
    fn libraries(&self) -> &Self {
        let listing = String::from_utf8(Command::new("ldd").arg(PROGRAM).output().unwrap().stdout).unwrap();
        for path in listing.split_whitespace().filter(|word| word.starts_with('/')) {
            self.write(path, fs::read(path).unwrap());
        }
        self
    }

    fn image() -> Self {
        let tree = Self::new();
        tree.code_server("usr/lib/code-server").program("usr/lib/code-server/lib/node");
        tree
    }

    fn locate(&self, configured: &str) -> Result<Option<Editor>, Error> {
        Editor::locate(Some(&self.at(configured)), None)
    }

    fn on_path(&self, folders: &[&str]) -> Option<Editor> {
        let path = std::env::join_paths(folders.iter().map(|folder| self.at(folder))).unwrap();
        Editor::locate(None, Some(&path)).unwrap()
    }

    fn runtime(&self, cache: &Tree) -> Result<PathBuf, Error> {
        Editor::in_root(&self.path)?.runtime(&cache.path)
    }
}

#[test]
fn every_kind_of_installation_leads_to_the_editors_own_folder() {
    let tree = Tree::new();
    tree.code_server("conda/share/code-server").program("conda/bin/node");
    tree.write("conda/bin/code-server", "#!/bin/bash\nnode $PREFIX/share/code-server/out/node/entry.js");
    tree.code_server("npm/lib/node_modules/code-server").program("npm/bin/node");
    tree.link("npm/bin/code-server", "../lib/node_modules/code-server/out/node/entry.js");
    tree.code_server("deb/lib/code-server").program("deb/lib/code-server/lib/node");
    tree.write("deb/bin/code-server", "#!/bin/sh\n");
    tree.openvscode_server("openvscode-server-v1").program("openvscode-server-v1/node");
    tree.write("openvscode-server-v1/bin/openvscode-server", "#!/bin/sh\n");
    tree.write(
        "my/wrapper",
        format!("#!/bin/sh\nexec '{}' \"$@\"", tree.at("deb/bin/code-server").display()),
    );

    for (configured, app, flavor) in [
        ("conda/bin/code-server", "conda/share/code-server", Flavor::CodeServer),
        ("conda", "conda/share/code-server", Flavor::CodeServer),
        ("npm/bin/code-server", "npm/lib/node_modules/code-server", Flavor::CodeServer),
        ("deb/bin/code-server", "deb/lib/code-server", Flavor::CodeServer),
        ("my/wrapper", "deb/lib/code-server", Flavor::CodeServer),
        ("openvscode-server-v1", "openvscode-server-v1", Flavor::OpenVsCodeServer),
        ("openvscode-server-v1/bin/openvscode-server", "openvscode-server-v1", Flavor::OpenVsCodeServer),
    ] {
        let editor = tree.locate(configured).unwrap().unwrap();
        assert_eq!((editor.app_dir(), editor.flavor()), (tree.at(app), flavor), "{configured}");
    }
}

#[test]
fn path_is_searched_past_what_is_no_editor_and_no_node() {
    let tree = Tree::new();
    tree.write("shims/code-server", "#!/bin/sh\n").write("shims/node", "#!/bin/sh\n").program("real/node");
    tree.code_server("npm/lib/node_modules/code-server").write("npm/bin/code-server", "");

    assert!(tree.on_path(&["shims", "real"]).is_none());
    assert!(tree.on_path(&["shims", "npm/bin", "real"]).is_some());
    let without_node = Editor::locate(Some(&tree.at("npm")), Some(tree.at("shims").as_os_str()));
    assert!(matches!(without_node, Err(Error::NoNode(_))));
}

#[test]
fn a_configured_path_must_be_an_editor() {
    let tree = Tree::new();
    tree.write("code-server", format!("#!/bin/sh\nexec '{}'", tree.at("code-server").display()));
    assert!(matches!(tree.locate("code-server"), Err(Error::NotAnEditor(_))));
    assert!(matches!(tree.locate("missing"), Err(Error::NoSuchEditor(_))));
}

#[test]
fn an_images_symlinks_stay_inside_it() {
    let outside = Tree::image();
    let app = outside.at("usr/lib/code-server");
    let upward = Path::new(&"../".repeat(30)).join(app.strip_prefix("/").unwrap());
    for target in [&app, &upward, Path::new("code-server")] {
        let image = Tree::new();
        image.link("usr/lib/code-server", target);
        assert!(matches!(Editor::in_root(&image.path), Err(Error::NoEditorInImage)), "{target:?}");
    }

    let image = Tree::new();
    image.code_server("opt/editor").program("opt/editor/lib/node").link("usr/lib/code-server", "/opt/editor");
    assert_eq!(Editor::in_root(&image.path).unwrap().app_dir(), image.at("opt/editor"));
}

#[test]
fn an_images_libraries_never_come_from_the_host() {
    let (image, cache) = (Tree::image(), Tree::new());
    image.link("lib", "/usr/lib").link("etc/ld.so.conf", "/etc/ld.so.conf");
    assert_eq!(
        image.runtime(&cache).unwrap_err().to_string(),
        "/usr/lib/code-server/lib/node needs libc.so.6, which is missing"
    );
    assert_eq!(fs::read_dir(&cache.path).unwrap().count(), 0);
}

#[test]
fn libraries_are_found_through_ld_so_conf() {
    let (image, cache) = (Tree::image(), Tree::new());
    let libc = format!("lib/{}-linux-gnu/libc.so.6", std::env::consts::ARCH);
    image.libraries().write("etc/ld.so.conf", "include ld.so.conf.d/*.conf\ninclude /etc/ld.so.conf\n");
    fs::rename(image.at(&libc), image.at("opt/odd/libc.so.6")).unwrap();
    assert!(image.runtime(&cache).is_err());

    image.write("etc/ld.so.conf.d/odd.conf", "/opt/odd # here\n");
    assert!(image.runtime(&cache).unwrap().join("lib/libc.so.6").is_file());
}

#[test]
fn the_runtime_runs_and_is_readable_by_all() {
    let (image, cache) = (Tree::image(), Tree::new());
    image.libraries().write("usr/lib/code-server/node_modules/for-windows.node", "MZ");
    let runtime = image.runtime(&cache).unwrap();

    for name in ["", "node", "bin", "bin/code", "lib", "lib/libc.so.6", "preload.cjs"] {
        assert_eq!(fs::metadata(runtime.join(name)).unwrap().permissions().mode() & 0o7777, 0o755, "{name}");
    }
    // The shell retries if another test's fork still holds the new file open.
    let script = "for _ in 1 2 3 4 5; do libexec/node.loader --library-path lib libexec/node hi && break; sleep 1; done";
    let output = Command::new("sh").args(["-c", script]).current_dir(&runtime).output().unwrap();
    assert_eq!(output.stdout, b"hi\n");
}

#[test]
fn the_runtime_is_made_once_and_again_when_a_library_changes() {
    let (image, cache) = (Tree::image(), Tree::new());
    image.libraries();
    let made: Vec<_> = std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(|| image.runtime(&cache).unwrap()));
        threads.map(|thread| thread.join().unwrap()).into()
    });
    assert!(made.iter().all(|folder| *folder == made[0]));
    assert_eq!(image.runtime(&cache).unwrap(), made[0]);
    assert_eq!(fs::read_dir(made[0].parent().unwrap()).unwrap().count(), 2, "a bundle and its index");

    let libc = format!("lib/{}-linux-gnu/libc.so.6", std::env::consts::ARCH);
    let newer = [fs::read(image.at(&libc)).unwrap(), vec![0]].concat();
    image.write(&libc, &newer);
    assert!(fs::read(image.runtime(&cache).unwrap().join("lib/libc.so.6")).unwrap() == newer);
    assert!(made[0].join("node").exists(), "a running box may still use it");
}

#[test]
fn a_damaged_node_is_refused() {
    let (image, cache) = (Tree::image(), Tree::new());
    let whole = fs::read(PROGRAM).unwrap();
    for length in [4, 63, 64, 200, 1000, 5000] {
        image.libraries().write("usr/lib/code-server/lib/node", &whole[..length]);
        assert!(matches!(image.runtime(&cache), Err(Error::NotAProgram(_))), "{length}");
    }
}

#[test]
fn an_images_text_stays_text_in_scripts_and_arguments() {
    let (image, cache) = (Tree::image(), Tree::new());
    let version = "1'; echo \"$(id)\" '";
    let product = serde_json::json!({ "version": version }).to_string();
    image.libraries().write("usr/lib/code-server/lib/vscode/product.json", product);
    let script = fs::read_to_string(image.runtime(&cache).unwrap().join("bin/code")).unwrap();
    let words =
        Command::new("sh").args(["-c", &script.replace("\nexec ", "\nprintf '%s\\n' ")]).output().unwrap();
    assert!(String::from_utf8(words.stdout).unwrap().lines().any(|word| word == version));

    let command =
        Editor::in_root(&image.path).unwrap().install_command("/data", "/failures", &["--auth=none"]);
    assert_eq!(command.last().unwrap(), "--install-extension=--auth=none");
}
