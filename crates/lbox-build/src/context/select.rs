//! From a source as it is written to the files that it means.

use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use lbox_base::Report;
use lbox_recipe::Copy;
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::beneath;
use super::failure::Failure;
use super::ignore::Ignore;
use super::pattern::{COVERED, Patterns, clean, has_wildcard};
use super::walk::{Entry, Filter, names, walk};

/// A tree to copy from: a context, a stage or a download.
#[derive(Debug)]
pub struct Files {
    pub top: OwnedFd,
    pub ignore: Ignore,
    /// What errors call it.
    pub title: String,
    /// The owners and attributes of its files count, and nothing changes them meanwhile.
    pub is_image: bool,
}

/// One file or folder that a source names.
#[derive(Debug)]
pub struct Found {
    /// Before any symlink was followed.
    pub name: OsString,
    /// Itself, and then all that it holds, each folder before its content.
    pub entries: Vec<Entry>,
}

impl Found {
    pub fn is_folder(&self) -> bool {
        self.entries[0].kind().is_dir()
    }
}

enum Lookup {
    Found(Found),
    /// With this pattern of the ignore file, or [`COVERED`].
    Hidden(String),
    Missing,
}

impl Files {
    pub fn new(top: OwnedFd, title: impl Into<String>) -> Self {
        Self { top, ignore: Ignore::default(), title: title.into(), is_image: false }
    }

    pub fn open(&self, entry: &Entry) -> Result<File, Failure> {
        beneath::open_file(self.top.as_fd(), &entry.real).map_err(|error| Failure::at(&entry.real, error))
    }

    /// All of one path, in which no character is special.
    pub fn exactly(&self, path: &Path) -> Result<Found, Failure> {
        match self.look_up(path, &Patterns::default(), None)? {
            Lookup::Found(found) => Ok(found),
            _ => Err(self.explain_absence(path)),
        }
    }

    /// What one source of `copy` names. Only a pattern with a wildcard may match nothing.
    pub fn select(&self, source: &str, copy: &Copy) -> Result<Vec<Found>, Failure> {
        let exclude = Patterns::new(&copy.exclude)?;
        // With `--parents` the source is the folder before `/./`, thinned out to what follows.
        let (start, kept) =
            if copy.parents { source.split_once("/./").unwrap_or(("", source)) } else { (source, "") };
        let include = (!clean(kept).is_empty()).then(|| Patterns::glob(kept)).transpose()?;

        let mut all = Vec::new();
        for path in self.expand(start)? {
            match self.look_up(&path, &exclude, include.as_ref())? {
                Lookup::Found(found) if found.is_folder() || !exclude.at(found.name.as_ref()).matches() => {
                    all.push(found);
                }
                Lookup::Found(_) => {}
                _ if has_wildcard(start) => {}
                _ => return Err(self.explain_absence(&path)),
            }
        }
        if include.is_some() && !has_wildcard(source) && all.iter().all(|found| found.entries.len() == 1) {
            self.exactly(clean(source).as_ref())?;
        }
        Ok(all)
    }

    fn expand(&self, pattern: &str) -> Result<Vec<PathBuf>, Failure> {
        let mut paths = vec![PathBuf::new()];
        let links_in = |path: &Path| match beneath::resolve(self.top.as_fd(), path) {
            // It may be readable in U0, so it must not pass for absent.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(Failure::at(path, error)),
            resolved => Ok(resolved.ok().map(|to| to.links.len())),
        };
        // From the first wildcard on, a symlink is not searched like a folder.
        let mut links_allowed = None;
        for part in clean(pattern).split_terminator('/') {
            if let Some(allowed) = links_allowed {
                for path in std::mem::take(&mut paths) {
                    paths.extend((links_in(&path)? == allowed).then_some(path));
                }
            } else if has_wildcard(part) {
                links_allowed = Some(links_in(&paths[0])?);
            }
            if !has_wildcard(part) {
                paths.iter_mut().for_each(|path| path.push(part));
                continue;
            }
            // Only `--parents` knows `**`.
            let mut part: Vec<_> = part.chars().collect();
            part.dedup_by(|second, first| (*first, *second) == ('*', '*'));
            let glob = Patterns::glob(&String::from_iter(part))?;
            for folder in std::mem::take(&mut paths) {
                let names = self.list(&folder)?.into_iter().filter(|name| glob.at(name.as_ref()).matches());
                paths.extend(names.map(|name| folder.join(name)));
            }
        }
        Ok(paths)
    }

    fn list(&self, folder: &Path) -> Result<Vec<OsString>, Failure> {
        let list = || {
            let real = beneath::resolve(self.top.as_fd(), folder)?.real;
            let ignore = self.ignore.patterns.at(&real);
            if ignore.matches() && ignore.is_settled() {
                return Ok(Vec::new());
            }
            match beneath::open(self.top.as_fd(), &real, OFlags::DIRECTORY) {
                Err(Errno::NOENT | Errno::NOTDIR) => Ok(Vec::new()),
                opened => names(opened?.as_fd()),
            }
        };
        list().map_err(|error| Failure::at(folder, error))
    }

    fn look_up(
        &self,
        path: &Path,
        exclude: &Patterns,
        include: Option<&Patterns>,
    ) -> Result<Lookup, Failure> {
        let (top, here) = (self.top.as_fd(), Path::new(""));
        let resolved = beneath::resolve(top, path).map_err(|error| Failure::at(path, error))?;
        if let Some(pattern) =
            resolved.links.iter().find_map(|link| self.ignore.patterns.at(link).matched_by())
        {
            return Ok(Lookup::Hidden(pattern.into()));
        }
        let stat = beneath::stat(top, &resolved.real).map_err(|error| Failure::at(path, error))?;
        let entry = stat.map(|stat| Entry::new(resolved.real, 0, stat));
        let Some(entry) = entry.filter(|entry| entry.can_be_copied() && !entry.kind().is_symlink()) else {
            return Ok(Lookup::Missing);
        };

        let ignore = self.ignore.patterns.at(&entry.real);
        let filter =
            Filter { ignore, exclude: exclude.at(here), include: include.map(|include| include.at(here)) };
        let mut entries = vec![entry];
        if entries[0].kind().is_dir() && !filter.rules_out_all_below() {
            let folder = beneath::open(top, &entries[0].real, OFlags::DIRECTORY);
            walk(folder.map_err(|error| Failure::at(path, error))?.as_fd(), &filter, &mut entries)?;
        }
        Ok(match filter.ignore.matched_by() {
            Some(pattern) if entries.len() == 1 => Lookup::Hidden(pattern.into()),
            _ => Lookup::Found(Found { name: path.file_name().unwrap_or_default().into(), entries }),
        })
    }

    fn explain_absence(&self, path: &Path) -> Failure {
        let title = &self.title;
        if let Ok(Lookup::Hidden(pattern)) = self.look_up(path, &Patterns::default(), None) {
            if pattern == COVERED {
                return Report::new(format!("a mount hides {path:?} from the box, and so from its build"))
                    .or_hint("remove that mount, or do not copy what is under it")
                    .into();
            }
            let file = self.ignore.file.display();
            return Report::new(format!("{path:?} is hidden from the build by {pattern:?} in {file}"))
                .or_hint(format!("add the line `!{}` at the end of that file", path.display()))
                .into();
        }
        let resolved = beneath::resolve(self.top.as_fd(), path).unwrap_or_default();
        let report = if matches!(beneath::stat(self.top.as_fd(), &resolved.real), Ok(Some(_))) {
            Report::new(format!("{path:?} in {title} is a socket or a device"))
                .or_hint("copy only files and folders")
        } else if resolved.links.is_empty() {
            Report::new(format!("there is no {path:?} in {title}"))
                .or_hint("check its spelling; a source's path starts there, and `..` does not lead out")
        } else {
            Report::new(format!(
                "{path:?} leads by a symlink to {:?}, which is not in {title}",
                resolved.real
            ))
            .or_hint("a build follows no link out of it; put the file itself there")
        };
        report.into()
    }
}
