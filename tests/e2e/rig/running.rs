//! A program that has been started, and how it ended.

use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::poll;

/// Dropping it kills the process.
#[derive(Debug)]
pub struct Running {
    title: String,
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    pub(super) fn start(mut command: Command, title: String) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stdout = Capture::start(child.stdout.take().unwrap());
        let stderr = Capture::start(child.stderr.take().unwrap());
        Self { title, stdin: child.stdin.take(), child, stdout, stderr }
    }

    /// Writes all of its input in the background.
    pub(super) fn feed(mut self, input: Vec<u8>) -> Self {
        let mut stdin = self.stdin.take().unwrap();
        std::thread::spawn(move || stdin.write_all(&input));
        self
    }

    pub fn pid(&self) -> i32 {
        self.child.id().cast_signed()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid()), signal).unwrap();
    }

    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        self.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// Waits until stdout or stderr holds `text`.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        let holds = || self.stdout.text().contains(text) || self.stderr.text().contains(text);
        poll(|| (holds() || self.is_silent()).then_some(()));
        assert!(holds(), "expected {text:?} from {}", self.so_far(-1));
    }

    /// Closes stdin, and waits for the exit and for the end of both streams.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        let Some(output) = self.finish() else {
            panic!("hung, or left its output open: {}", self.so_far(-1))
        };
        output
    }

    pub(super) fn finish(&mut self) -> Option<Output> {
        self.stdin = None;
        let status = poll(|| self.child.try_wait().ok()?.filter(|_| self.is_silent()))?;
        Some(self.so_far(exit_code(status)))
    }

    /// Whether it has closed both streams, as it does when it ends.
    pub fn is_silent(&self) -> bool {
        self.stdout.has_ended() && self.stderr.has_ended()
    }

    fn so_far(&self, code: i32) -> Output {
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        Output { title: self.title.clone(), code, stdout, stderr, stdout_bytes: self.stdout.bytes() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Output {
    title: String,
    /// 128 and the signal's number, if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub stdout_bytes: Vec<u8>,
}

impl Output {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        let Ok(value) = serde_json::from_str(&self.stdout) else { panic!("expected JSON from {self}") };
        value
    }

    /// Checks that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout of {self}");
        self
    }

    /// Checks that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr of {self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { title, code, stdout, stderr, .. } = self;
        write!(out, "{title}, exit status {code}\n--- stdout\n{stdout:.20000}\n--- stderr\n{stderr:.20000}")
    }
}

pub(super) fn exit_code(status: std::process::ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// Collects a stream in the background.
#[derive(Debug)]
pub(super) struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    pub fn start(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let collected = bytes.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 65536];
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                collected.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { bytes, reader }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }

    pub fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }
}
