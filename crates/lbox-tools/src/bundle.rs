//! A cached folder of programs that run wherever it is mounted, whatever C library is there.
//!
//! ```text
//! tools-v1/KEY.json        the files that the last bundle of this recipe was made from
//! tools-v1/KEY-STATE/      the bundle made when those files were in that state
//!     NAME                 a launcher for each program
//!     libexec/NAME         the program
//!     libexec/NAME.loader  its dynamic loader
//!     lib/                 the libraries
//! ```

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use lbox_base::text::short_hash;

use crate::error::{Error, Result};
use crate::libraries::{Libraries, Located};
use crate::root::Root;

pub const BUCKET: &str = "tools-v1";
const LAUNCHER: &str = include_str!("../../../hooks/launcher.sh");

/// The recipe of a bundle. Paths are inside the root that it is made from.
#[derive(Debug)]
pub(crate) struct Bundle {
    /// Where a box sees the bundle.
    pub mount: String,
    pub programs: Vec<Program>,
    /// Folders that hold the first program's plug-ins, with their extension.
    pub plugins: Vec<(PathBuf, &'static str)>,
    /// Further files, by their path in the bundle.
    pub scripts: Vec<(&'static str, String)>,
    /// Files that are not copied, but whose change means that the plug-ins changed too.
    pub witnesses: Vec<PathBuf>,
}

#[derive(Debug)]
pub(crate) struct Program {
    pub name: &'static str,
    pub path: PathBuf,
    /// Passed before the caller's arguments.
    pub arguments: Vec<String>,
}

/// The files of a bundle, by their path in it.
#[derive(Debug, Default)]
struct Contents {
    copies: Vec<(String, PathBuf)>,
    scripts: Vec<(String, String)>,
}

impl Bundle {
    /// The bundle's folder. If it is there already, this costs one `stat` for each of its files.
    pub fn get_or_make(&self, root: &Root, cache_dir: &Path) -> Result<PathBuf> {
        let bucket = cache_dir.join(BUCKET);
        let key = short_hash(format!("{self:?}{LAUNCHER}"), 16);
        let index = bucket.join(format!("{key}.json"));
        let folder_for = |sources: &[PathBuf]| {
            let files = sources.iter().chain(&self.witnesses);
            let files = files.chain(self.programs.iter().map(|program| &program.path));
            let state: String = files.map(|path| root.identity(path)).collect();
            bucket.join(format!("{key}-{}", short_hash(state, 16)))
        };

        let known = fs::read(&index).ok().and_then(|json| serde_json::from_slice::<Vec<PathBuf>>(&json).ok());
        if let Some(folder) = known.map(|sources| folder_for(&sources)).filter(|folder| folder.is_dir()) {
            return Ok(folder);
        }

        let contents = self.contents(root)?;
        let sources: Vec<_> = contents.copies.iter().map(|(_, source)| source.clone()).collect();
        let folder = folder_for(&sources);
        fs::create_dir_all(&bucket).map_err(Error::writing(&bucket))?;
        if !folder.is_dir() {
            contents.publish(root, &bucket, &folder)?;
        }
        // Without the index, the next call is only slower.
        let _ = serde_json::to_vec(&sources).map(|json| fs::write(index, json));
        Ok(folder)
    }

    fn contents(&self, root: &Root) -> Result<Contents> {
        let mut contents = Contents::default();
        let mut libraries = Libraries::new(root);
        for (position, program) in self.programs.iter().enumerate() {
            let located = Located::read(root, &program.path)?;
            libraries.add_for_program(&located)?;
            if position == 0 {
                for plugin in self.plugins.iter().flat_map(|(folder, extension)| root.find(folder, extension))
                {
                    libraries.add_for_plugin(&located, &plugin);
                }
            }
            self.add_program(root, program, located, &mut contents)?;
        }
        contents
            .copies
            .extend(libraries.by_name.into_iter().map(|(name, path)| (format!("lib/{name}"), path)));
        contents.scripts.extend(self.scripts.iter().map(|(name, text)| (name.to_string(), text.clone())));
        Ok(contents)
    }

    fn add_program(&self, root: &Root, program: &Program, located: Located, to: &mut Contents) -> Result<()> {
        let (mount, copy) = (&self.mount, format!("libexec/{}", program.name));
        let mut command = Vec::new();
        if let Some(loader) = &located.object.loader {
            command.extend([
                format!("{mount}/{copy}.loader"),
                "--library-path".into(),
                format!("{mount}/lib"),
            ]);
            to.copies.push((format!("{copy}.loader"), Located::read(root, loader)?.path));
        }
        command.push(format!("{mount}/{copy}"));
        command.extend(program.arguments.iter().cloned());
        to.scripts.push((program.name.into(), script(LAUNCHER, &command)));
        to.copies.push((copy, located.path));
        Ok(())
    }
}

impl Contents {
    fn publish(&self, root: &Root, bucket: &Path, folder: &Path) -> Result<()> {
        let draft = tempfile::tempdir_in(bucket).map_err(Error::writing(bucket))?;
        for (name, source) in &self.copies {
            let path = draft.path().join(name);
            let source = root.open(source).map_err(Error::reading(source))?;
            create(&path, source).map_err(Error::writing(&path))?;
        }
        for (name, text) in &self.scripts {
            let path = draft.path().join(name);
            create(&path, text.as_bytes()).map_err(Error::writing(&path))?;
        }
        match fs::rename(draft.path(), folder) {
            // Another process made the same bundle first.
            Err(_) if folder.is_dir() => Ok(()),
            renamed => renamed.map_err(Error::writing(folder)),
        }
    }
}

/// Writes a file that every user of a box can run, whatever the umask is.
fn create(path: &Path, mut content: impl Read) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
        fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    }
    let mut file = File::create_new(path)?;
    io::copy(&mut content, &mut file)?;
    file.set_permissions(Permissions::from_mode(0o755))
}

/// Fills in a script's `@COMMAND@`, quoting each word.
pub(crate) fn script(template: &str, command: &[String]) -> String {
    let words: Vec<_> = command.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
    template.replace("@COMMAND@", &words.join(" "))
}
