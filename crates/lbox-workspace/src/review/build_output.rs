//! Tells the ignored files that a build makes again from those that someone wrote, such as a `.env`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lbox_base::Result;

use super::{Change, Mode, Review};

const FOLDERS: &str = "node_modules bower_components vendor target build _build dist out obj deps coverage \
    htmlcov __pycache__ __pypackages__ zig-out dist-newstyle .venv .tox .nox .eggs .cache .mypy_cache \
    .pytest_cache .ruff_cache .hypothesis .gradle .next .nuxt .output .svelte-kit .astro .angular .turbo \
    .parcel-cache .vite .yarn .pnpm-store .nyc_output .terraform .dart_tool .build .zig-cache .stack-work \
    .bundle .husky .deps .libs";
const FOLDER_ENDINGS: &str = ".egg-info";
/// A folder with one of these is a cache, a virtual environment or a build folder, whatever its name.
const MARKERS: [&str; 4] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "meson-info/meson-info.json"];
const ENDINGS: &str = ".o .a .d .so .lo .la .obj .dll .pdb .exe .wasm .class .jar .beam .pyc .pyo .map \
    .tsbuildinfo .eslintcache .coverage .gcda .gcno .log .pid";
const PROGRAM: &[u8] = b"\x7fELF";

impl Review {
    /// The ignored files among `changes` that may be someone's work. When in doubt, a file is.
    pub fn ignored_work(&self, changes: &[Change]) -> Result<Vec<PathBuf>> {
        let (upper, host) = self.sides()?;
        let mut marked = HashMap::new();
        let mut is_marked = |folder: &Path| {
            let has =
                |name| [&upper, &host].iter().any(|side| matches!(side.file(folder.join(name)), Ok(Some(_))));
            *marked.entry(folder.to_owned()).or_insert_with(|| MARKERS.into_iter().any(has))
        };
        let written =
            changes.iter().filter(|it| it.is_ignored && it.new.is_some_and(|new| new.mode != Mode::Symlink));
        let work = written.map(|change| &change.path).filter(|path| {
            let is_built = has_built_name(path)
                || path.ancestors().skip(1).filter(|it| it.parent().is_some()).any(&mut is_marked)
                || upper.content(path, PROGRAM.len() as u64).is_ok_and(|start| start == PROGRAM);
            is_settings(path) || !is_built
        });
        Ok(work.cloned().collect())
    }
}

fn has_built_name(path: &Path) -> bool {
    let is_built =
        |folder: &str| FOLDERS.split(' ').any(|it| it == folder) || folder.ends_with(FOLDER_ENDINGS);
    let text = path.to_string_lossy();
    text.rsplit('/').skip(1).any(is_built) || ENDINGS.split(' ').any(|end| text.ends_with(end))
}

/// Such as `build/.env`. Deeper down it is more likely a package's own.
fn is_settings(path: &Path) -> bool {
    path.iter().count() <= 2
        && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_well_known_names_pass_for_build_output() {
        for path in
            ["web/node_modules/a/b.js", "target/debug/app", "src/a.o", "a.egg-info/PKG-INFO", ".coverage"]
        {
            assert!(super::has_built_name(path.as_ref()), "{path}");
        }
        for path in [".env", "notes/todo.md", "build", "targets/plan.txt", "dev.sqlite3"] {
            assert!(!super::has_built_name(path.as_ref()), "{path}");
        }
    }
}
