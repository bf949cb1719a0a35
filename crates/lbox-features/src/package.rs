//! A Feature's files, found and read.

use std::io::Read;
use std::path::{Path, PathBuf};

use devcontainer_schema::{FeatureManifest, decode};
use lbox_image::Digest;

use crate::beneath::Beneath;
use crate::error::Error;
use crate::id::Location;

const SCRIPT: &str = "install.sh";

#[derive(Debug, Clone)]
pub(crate) struct Package {
    pub location: Location,
    /// Of its OCI manifest or its tarball. A local Feature has none.
    pub digest: Option<Digest>,
    /// The folder that no link of the Feature may leave.
    pub root: PathBuf,
    /// Where its files are in `root`.
    pub folder: PathBuf,
    pub manifest: FeatureManifest,
}

impl Package {
    pub fn read(
        location: Location,
        digest: Option<Digest>,
        root: &Beneath,
        folder: &Path,
    ) -> Result<Self, Error> {
        if !root.has_folder(folder) {
            return Err(Error::Missing(root.0.join(folder)));
        }
        let path = folder.join(FeatureManifest::FILE_NAME);
        let bytes = root.read(&path)?.ok_or(Error::Incomplete(FeatureManifest::FILE_NAME))?;
        let text = decode(&path, &bytes)?;
        if text.trim().is_empty() {
            return Err(Error::EmptyManifest);
        }
        let manifest = FeatureManifest::parse(&path, &text)?;
        let script = root.file(&folder.join(SCRIPT))?.ok_or(Error::Incomplete(SCRIPT))?;
        if has_windows_shebang(script) {
            return Err(Error::WindowsScript);
        }
        Ok(Self { location, digest, root: root.0.clone(), folder: folder.to_owned(), manifest })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (&self.root, &self.folder) == (&other.root, &other.folder)
    }

    /// Whether `named` means this Feature, in any version and under any name that it has had.
    pub fn answers_to(&self, named: &Location) -> bool {
        let (Some((collection, name)), Some((own_collection, own_name))) =
            (named.collection_and_name(), self.location.collection_and_name())
        else {
            return *named == self.location;
        };
        let mut aliases = self.manifest.current_id.iter().chain(&self.manifest.legacy_ids);
        collection == own_collection && (name == own_name || aliases.any(|alias| alias == name))
    }
}

/// The shell would only say that the script is not found. The kernel reads this much of the line.
fn has_windows_shebang(script: impl Read) -> bool {
    let mut start = Vec::new();
    let _ = script.take(256).read_to_end(&mut start);
    start.starts_with(b"#!")
        && start.split(|byte| *byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"))
}
