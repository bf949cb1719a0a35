//! The box's log: lines from the supervisor, the gateway and the box, bounded on disk.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::time::SystemTime;

use lbox_base::{Context, Result, text};

use crate::boxes::BoxDir;

/// Of each of the two files.
const MAX_SIZE: u64 = 1 << 20;
const MAX_LINE: usize = 8 << 10;
/// How many lines a report quotes, and how many characters of each.
const QUOTE: (usize, usize) = (15, 300);

#[derive(Debug)]
pub(crate) struct Log {
    paths: [PathBuf; 2],
    file: File,
    sources: Vec<Source>,
    /// The line with which the service first started.
    run_mark: Option<String>,
}

#[derive(Debug)]
struct Source {
    name: &'static str,
    pipe: PipeReader,
    unfinished: Vec<u8>,
}

impl Log {
    pub fn open(dir: &BoxDir) -> Result<Self> {
        Self::at(dir.logs())
    }

    /// The paths are those of the older part and the newer.
    pub fn at(paths: [PathBuf; 2]) -> Result<Self> {
        let file = append(&paths).with_context(|| format!("cannot open {}", paths[1].display()))?;
        Ok(Self { paths, file, sources: Vec::new(), run_mark: None })
    }

    /// A pipe whose lines are logged under `name`, so that the box cannot pass for lbox.
    pub fn source(&mut self, name: &'static str) -> Result<PipeWriter> {
        let open = || {
            let (pipe, writer) = io::pipe()?;
            rustix::io::ioctl_fionbio(&pipe, true)?;
            // A service of any user may open `/dev/stderr`.
            rustix::fs::fchmod(&writer, rustix::fs::Mode::from_raw_mode(0o622))?;
            Ok::<_, io::Error>((pipe, writer))
        };
        let (pipe, writer) = open().context("cannot make a pipe")?;
        self.sources.push(Source { name, pipe, unfinished: Vec::new() });
        Ok(writer)
    }

    pub fn pipes(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sources.iter().map(|source| source.pipe.as_fd())
    }

    pub fn say(&mut self, line: &str) {
        self.write(&entry("lbox", line.as_bytes()));
    }

    /// Logs one pipeful from each source, without waiting.
    pub fn collect(&mut self) {
        let mut entries = String::new();
        self.sources.retain_mut(|source| source.collect(&mut entries));
        if !entries.is_empty() {
            self.write(&entries);
        }
    }

    /// Like [`Self::collect`], and takes lines that have no end yet too.
    pub fn flush(&mut self) {
        self.collect();
        let mut entries = String::new();
        self.sources.iter_mut().for_each(|source| source.finish_line(&mut entries));
        self.write(&entries);
    }

    /// Says a line beyond which [`Self::last_lines`] does not look. A restart hides nothing, since the
    /// run before it tells why there was one.
    pub fn begin_run(&mut self, line: &str) {
        if self.run_mark.is_some() {
            return self.say(&format!("{line} again"));
        }
        let mark = entry("lbox", line.as_bytes());
        self.write(&mark);
        self.run_mark = Some(mark);
    }

    /// What the container printed last, since the box started.
    pub fn last_lines(&mut self) -> Vec<String> {
        self.flush();
        let Some(mark) = &self.run_mark else { return Vec::new() };
        let all: String = self.paths.iter().filter_map(|path| fs::read_to_string(path).ok()).collect();
        let run = all.split_inclusive('\n').rev().take_while(|line| line != mark);
        let printed = run.filter_map(|line| line.trim_end().split_once(' ')?.1.strip_prefix("box: "));
        let mut lines: Vec<_> =
            printed.take(QUOTE.0).map(|line| line.chars().take(QUOTE.1).collect()).collect();
        lines.reverse();
        lines
    }

    /// A full disk must not stop the box, so errors are dropped.
    fn write(&mut self, entries: &str) {
        if self.file.metadata().is_ok_and(|file| file.len() > MAX_SIZE) {
            let [old, current] = &self.paths;
            let Ok(fresh) = fs::rename(current, old).and_then(|()| append(&self.paths)) else { return };
            self.file = fresh;
        }
        let _ = self.file.write_all(entries.as_bytes());
    }
}

impl Source {
    /// Tells whether the pipe is still open.
    fn collect(&mut self, entries: &mut String) -> bool {
        let mut buffer = vec![0; 64 << 10];
        let count = match self.pipe.read(&mut buffer) {
            Err(error) => {
                return matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted);
            }
            Ok(count) => count,
        };
        for piece in buffer[..count].split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() > MAX_LINE {
                self.finish_line(entries);
            }
        }
        if count == 0 {
            self.finish_line(entries);
        }
        count > 0
    }

    fn finish_line(&mut self, entries: &mut String) {
        if !self.unfinished.trim_ascii().is_empty() {
            *entries += &entry(self.name, self.unfinished.trim_ascii_end());
        }
        self.unfinished.clear();
    }
}

fn append([_, current]: &[PathBuf; 2]) -> io::Result<File> {
    File::options().create(true).append(true).open(current)
}

fn entry(source: &str, line: &[u8]) -> String {
    let time = humantime::format_rfc3339_seconds(SystemTime::now());
    format!("{time} {source}: {}\n", text::lines(&String::from_utf8_lossy(line)))
}
