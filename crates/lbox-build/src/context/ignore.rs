//! `.dockerignore`.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use lbox_base::{Context, Result};

use super::beneath;
use super::pattern::Patterns;

const NAME: &str = ".dockerignore";
const MAX_SIZE: u64 = 1 << 20;

#[derive(Debug, Default)]
pub struct Ignore {
    pub file: PathBuf,
    pub patterns: Patterns,
}

impl Ignore {
    /// A Dockerfile's own `NAME.dockerignore` takes the place of the context's.
    pub fn find(top: BorrowedFd<'_>, folder: &Path, dockerfile: Option<&Path>) -> Result<Self> {
        let own = dockerfile.map(|path| path.with_added_extension(&NAME[1..]));
        for file in own.into_iter().chain([folder.join(NAME)]) {
            let text = match file.strip_prefix(folder) {
                Ok(inside) => read(top, inside),
                Err(_) => read_outside(&file),
            };
            if text.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                continue;
            }
            let step = || format!("cannot read {}", file.display());
            let text = text
                .with_context(step)
                .map_err(|report| report.or_hint("make it a UTF-8 text file that you can read"))?;
            let patterns = parse(&text).map_err(|report| report.during(step()))?;
            return Ok(Self { file, patterns });
        }
        Ok(Self::default())
    }
}

pub fn parse(text: &str) -> Result<Patterns> {
    let lines = text.strip_prefix('\u{feff}').unwrap_or(text).split(['\n', '\r']);
    // A pattern that starts above the context matches nothing in it.
    let is_above = |line: &str| line.trim_start_matches(['!', ' ']).split('/').next() == Some("..");
    Patterns::new(lines.filter(|line| !line.starts_with('#') && !line.trim().is_empty() && !is_above(line)))
}

/// Beside a Dockerfile that is not in the context, links stay within the Dockerfile's folder.
fn read_outside(file: &Path) -> io::Result<String> {
    let top = beneath::open_top(file.parent().unwrap_or(file))?;
    read(top.as_fd(), file.file_name().unwrap_or_default().as_ref())
}

fn read(top: BorrowedFd<'_>, path: &Path) -> io::Result<String> {
    let file: File = beneath::open_file(top, &beneath::resolve(top, path)?.real)?;
    let mut bytes = Vec::new();
    if file.take(MAX_SIZE + 1).read_to_end(&mut bytes)? as u64 > MAX_SIZE {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    // Read as it is, UTF-16 would match nothing, and so let every file into the image.
    if bytes.contains(&0) {
        return Err(io::Error::other("it is not UTF-8 text"));
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}
