//! `COPY`, `ADD` and `WORKDIR`. All of it runs in U0, in the step's worker.

mod archive;
mod destination;
mod metadata;
mod mode;
mod writer;

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use destination::Destination;
use lbox_base::{Context as _, Report, Result};
use lbox_recipe::{Copy, Remote, Source};
use lbox_runtime::fs::{Overlay, Root, Stage};
pub(crate) use metadata::IMAGE_ROOT;
pub(crate) use writer::Writer;
use writer::cannot_write;

use crate::context::{Context, Files, Found, digest};
use crate::remote::Fetched;

#[derive(Debug, Clone, Copy)]
pub enum Input<'a> {
    Context(&'a Context),
    /// Lowest first.
    Layers(&'a [PathBuf]),
}

/// `fetched` has one entry for each remote source, in order. For a context, gives the digest of what was
/// really read, as [`Context::digest`] would: the step may be cached only under a key made from that.
pub fn copy(
    copy: &Copy,
    input: Input<'_>,
    fetched: &[Fetched],
    root: &Root,
    stage: &Stage,
) -> Result<Option<String>> {
    match input {
        Input::Context(context) => Ok(Some(digest(&copy_from(&context.files, copy, fetched, root)?))),
        Input::Layers(layers) => {
            let source = Overlay { layers, upper: None }.mount(stage, "source")?;
            let files =
                Files { is_image: true, ..files_in(&source, "the stage or image that it is copied from")? };
            copy_from(&files, copy, fetched, root).map(|_| None)
        }
    }
}

/// The folders that it makes belong to `user`.
pub fn make_folder(path: &str, user: &str, root: &Root) -> Result<()> {
    if root.open_at(path, rustix::fs::OFlags::DIRECTORY).is_ok() {
        return Ok(());
    }
    let destination = Destination { root, owner: metadata::find_owner(user, root)?, replaces: false };
    destination.folder(path.as_ref()).map(drop).map_err(|error| cannot_write(path, &error))
}

/// Gives what each of the paths among the sources named.
fn copy_from(files: &Files, copy: &Copy, fetched: &[Fetched], root: &Root) -> Result<Vec<Vec<Found>>> {
    let writer = Writer::new(copy, root)?;
    let (mut read, mut fetched) = (Vec::new(), fetched.iter());
    // Several files can only go into a folder, even if its slash was forgotten.
    let destination = |matches: usize| {
        let slash =
            if copy.sources.len().max(matches) > 1 && !copy.destination.ends_with('/') { "/" } else { "" };
        format!("{}{slash}", copy.destination)
    };
    for source in &copy.sources {
        match source {
            Source::Path { pattern, unpack } => {
                let mut all = files.select(pattern, copy)?;
                let path = destination(all.len());
                all.iter_mut().try_for_each(|found| place(&writer, files, found, *unpack, &path))?;
                read.push(all);
            }
            Source::Text { name, text } => writer.place_text(name, text, &destination(1))?,
            Source::Remote(remote) => {
                let download = fetched.next().ok_or_else(|| Report::new("a source was not downloaded"))?;
                place_download(&writer, remote, &download.path, copy, &destination(1))?;
            }
        }
    }
    Ok(read)
}

fn place_download(
    writer: &Writer<'_>,
    remote: &Remote,
    download: &Path,
    copy: &Copy,
    path: &str,
) -> Result<()> {
    const TITLE: &str = "the download";
    match remote {
        Remote::Url { unpack, .. } => {
            let files = files_in(&Root::open(download.parent().unwrap_or(download))?, TITLE)?;
            let mut found = files.exactly(download.file_name().unwrap_or_default().as_ref())?;
            place(writer, &files, &mut found, *unpack, path)
        }
        Remote::Git { .. } => {
            let files = files_in(&Root::open(download)?, TITLE)?;
            files.select(".", copy)?.iter_mut().try_for_each(|found| writer.place(&files, found, path))
        }
    }
}

fn place(writer: &Writer<'_>, files: &Files, found: &mut Found, unpack: bool, path: &str) -> Result<()> {
    if unpack && found.entries[0].kind().is_file() {
        archive::unpack_or_copy(writer, files, found, path)
    } else {
        writer.place(files, found, path)
    }
}

fn files_in(folder: &Root, title: &str) -> Result<Files> {
    let top = folder.as_fd().try_clone_to_owned().with_context(|| format!("cannot open {title}"))?;
    Ok(Files::new(top, title))
}
