//! Recognises an editor's installation from its command, a wrapper script or a folder.
//!
//! | Installed from | The editor's own folder | node |
//! |---|---|---|
//! | its makers' archive, package or image | anywhere, such as `/usr/lib/NAME` | inside it |
//! | conda | `PREFIX/share/NAME` | `PREFIX/bin` |
//! | npm | `PREFIX/lib/node_modules/NAME` | `PREFIX/bin` or `PATH` |

use std::path::{Path, PathBuf};

use super::{Editor, Flavor};
use crate::error::{Error, Result};
use crate::root::Root;

/// How many scripts in a row may lead to the editor.
const MAX_WRAPPERS: usize = 3;

/// Where the makers' images keep the editor, and the usual places in other images.
pub(super) const IN_IMAGES: [&str; 5] =
    ["/usr/lib/code-server", "/home/.openvscode-server", "/usr/local", "/usr", "/opt/conda"];

/// The editor that `path` leads to, if it leads to one.
pub(super) fn editor_at(root: &Root, path: &Path, search_path: &[PathBuf]) -> Result<Option<Editor>> {
    let Some((flavor, app)) = installation(root, path, MAX_WRAPPERS) else { return Ok(None) };
    let bundled = [app.join("lib/node"), app.join("node")];
    let node = first_program(root, bundled.into_iter().chain(beside(&app, search_path, "node")))
        .ok_or_else(|| Error::NoNode(app.clone()))?;

    let own_ripgrep = app.join(flavor.vscode()).join("node_modules/@vscode/ripgrep/bin/rg");
    let ripgrep = match first_program(root, [own_ripgrep]) {
        Some(_) => None,
        None => first_program(root, beside(&app, search_path, "rg")),
    };
    Ok(Some(Editor { root: root.clone(), flavor, app, node, ripgrep }))
}

fn installation(root: &Root, path: &Path, wrappers_left: usize) -> Option<(Flavor, PathBuf)> {
    let path = root.resolve(path).ok()?;
    if !root.is_file(&path) {
        return recognise(root, &path).or_else(|| in_prefix(root, &path, &Flavor::ALL));
    }
    // The command may be `APP/bin/NAME` or `APP/out/node/entry.js`.
    let around = || path.ancestors().skip(1).take(3).find_map(|folder| recognise(root, folder));
    let wrapped = || {
        let (script, wrappers_left) = (root.text(&path).ok()?, wrappers_left.checked_sub(1)?);
        mentioned_paths(&script).find_map(|target| installation(root, Path::new(target), wrappers_left))
    };
    let in_own_prefix = || {
        let flavor = Flavor::ALL.into_iter().find(|flavor| path.ends_with(flavor.name()))?;
        in_prefix(root, path.parent()?.parent()?, &[flavor])
    };
    around().or_else(wrapped).or_else(in_own_prefix)
}

fn in_prefix(root: &Root, prefix: &Path, flavors: &[Flavor]) -> Option<(Flavor, PathBuf)> {
    flavors.iter().find_map(|flavor| {
        let folders =
            ["share", "lib", "lib/node_modules"].map(|place| prefix.join(place).join(flavor.name()));
        folders.iter().find_map(|folder| recognise(root, &root.resolve(folder).ok()?))
    })
}

fn recognise(root: &Root, folder: &Path) -> Option<(Flavor, PathBuf)> {
    let flavor = Flavor::ALL.into_iter().find(|flavor| {
        let vscode = folder.join(flavor.vscode());
        let marks =
            [folder.join(flavor.entry()), vscode.join("product.json"), vscode.join("out/server-cli.js")];
        marks.iter().all(|mark| root.is_file(mark))
    })?;
    Some((flavor, folder.to_owned()))
}

/// The absolute paths in a script that may be an editor's: both names end in "code-server".
fn mentioned_paths(script: &str) -> impl Iterator<Item = &str> {
    let code = script.lines().filter(|line| script.starts_with("#!") && !line.trim_start().starts_with('#'));
    let words = code.flat_map(|line| line.split(['"', '\'']).chain(line.split([' ', '\t', '='])));
    words.filter(|word| word.starts_with('/') && word.contains("code-server")).take(16)
}

/// Where a package manager would have put a program that the editor depends on.
fn beside(app: &Path, search_path: &[PathBuf], name: &str) -> impl Iterator<Item = PathBuf> {
    let prefixes = app.ancestors().skip(2).take(2).map(|prefix| prefix.join("bin"));
    prefixes.chain(search_path.iter().cloned()).map(move |folder| folder.join(name))
}

/// Passes over scripts, such as a version manager's shims, which cannot work in a box.
fn first_program(root: &Root, candidates: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    candidates.into_iter().find(|path| root.is_binary(path))
}
