//! Runs the steps that are not cached, each in a process of its own, from one thread.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use lbox_base::{Context, Report, Result};
use lbox_image::Draft;
use lbox_runtime::Worker;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, read};
use rustix::pipe::{PipeFlags, pipe_with};

use crate::lines::Lines;
use crate::namespace;
use crate::progress::{Heading, Progress};
use crate::state::{Due, State};
use crate::step::{Outcome, Workshop};

const MAX_JOBS: usize = 8;
const TICK: Duration = Duration::from_millis(100);
/// What an error repeats of a step's output.
const LAST_LINES: usize = 10;
const LAST_LINE_CHARS: usize = 300;

/// A running step.
struct Job {
    due: Due,
    draft: Draft,
    worker: Worker,
    output: Output,
}

struct Output {
    /// `None` once it has closed.
    pipe: Option<OwnedFd>,
    lines: Lines,
    last_lines: VecDeque<String>,
}

pub struct Scheduler<'a, 'b> {
    state: &'a mut State<'b>,
    workshop: &'a Workshop,
    progress: &'a mut dyn Progress,
    jobs: Vec<Job>,
}

impl<'a, 'b> Scheduler<'a, 'b> {
    pub fn new(state: &'a mut State<'b>, workshop: &'a Workshop, progress: &'a mut dyn Progress) -> Self {
        Self { state, workshop, progress, jobs: Vec::new() }
    }

    /// Ends every other process of the namespace. What was finished is kept, even after a failure.
    /// `caller` becomes readable when nobody waits for the build any more.
    pub fn run(mut self, caller: BorrowedFd) -> Result<()> {
        let outcome = self.run_all(caller);
        namespace::end_all_others();
        for job in self.jobs.drain(..) {
            self.progress.stopped(self.state.heading(&job.due));
        }
        self.progress.tick();
        outcome.and(self.state.flush())
    }

    fn run_all(&mut self, caller: BorrowedFd) -> Result<()> {
        let (mut last_tick, mut spent) = (Instant::now(), None);
        loop {
            self.start_what_is_due()?;
            // Deleted only now, so that the next step does not wait for it.
            drop(spent);
            if self.jobs.is_empty() {
                return Ok(());
            }
            let ended = loop {
                let ended = self.wait(caller)?;
                for job in &mut self.jobs {
                    job.output.read(self.state.heading(&job.due), self.progress);
                }
                if last_tick.elapsed() >= TICK {
                    last_tick = Instant::now();
                    self.progress.tick();
                }
                if let Some(index) = ended {
                    break index;
                }
            };
            let job = self.jobs.remove(ended);
            spent = Some(self.finish(job)?);
        }
    }

    fn start_what_is_due(&mut self) -> Result<()> {
        for due in self.state.advance()? {
            // Two stages that begin alike must get the same layer, since the cache keeps only one.
            let is_taken = |job: &Job| job.due.key.exact == due.key.exact;
            if self.jobs.len() < MAX_JOBS && !self.jobs.iter().any(is_taken) {
                self.start(due)?;
            }
        }
        Ok(())
    }

    fn start(&mut self, due: Due) -> Result<()> {
        let draft = self.state.draft()?;
        let (output, input) = pipe_with(PipeFlags::CLOEXEC).context("cannot make a pipe")?;
        ioctl_fionbio(&output, true).context("cannot set a pipe up")?;
        let worker = Worker::spawn(|_| self.workshop.make(self.state, &due, &draft, input))?;
        self.state.begin(&due);
        self.progress.started(self.state.heading(&due));
        let (lines, last_lines) = Default::default();
        self.jobs.push(Job { due, draft, worker, output: Output { pipe: Some(output), lines, last_lines } });
        Ok(())
    }

    /// Waits for output or a tick, and tells which job has ended, if any.
    fn wait(&self, caller: BorrowedFd) -> Result<Option<usize>> {
        let results = self.jobs.iter().map(|job| job.worker.channel.as_fd());
        let outputs = self.jobs.iter().filter_map(|job| job.output.pipe.as_ref()).map(AsFd::as_fd);
        let all = [caller].into_iter().chain(results).chain(outputs);
        let mut watched: Vec<_> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let tick = Timespec::try_from(TICK).ok();
        rustix::io::retry_on_intr(|| poll(&mut watched, tick.as_ref())).context("cannot wait for a step")?;
        match watched[..=self.jobs.len()].iter().position(|fd| !fd.revents().is_empty()) {
            Some(0) => Err(Report::new("the build was interrupted")),
            ready => Ok(ready.map(|position| position - 1)),
        }
    }

    /// Gives what is left of its draft.
    fn finish(&mut self, mut job: Job) -> Result<Draft> {
        let outcome = job.worker.result::<Outcome>();
        // Its mounts go with it, and the draft must no longer be mounted.
        drop(job.worker);
        let heading = self.state.heading(&job.due);
        while job.output.read(heading, self.progress) {}
        if job.output.lines.unfinished().is_some() {
            job.output.show(b"\n", heading, self.progress);
        }
        let recorded = outcome.and_then(|outcome| match outcome {
            Outcome::Made(key) => self.state.commit(&job.due, &key, &job.draft),
            Outcome::Copied(key, digest) => {
                self.state.commit_unless_known(&job.due, &key, &job.draft, &digest)
            }
            Outcome::Cached(key) => self.state.reuse(&job.due, &key),
        });
        if let Err(report) = recorded {
            self.progress.stopped(heading);
            return Err(crate::failure::explain(
                heading.origin,
                report,
                job.output.last_lines.make_contiguous(),
            ));
        }
        self.progress.finished(heading);
        Ok(job.draft)
    }
}

impl Output {
    /// Tells whether there was any.
    fn read(&mut self, heading: Heading, progress: &mut dyn Progress) -> bool {
        let mut buffer = [0; 16 << 10];
        match self.pipe.as_ref().map(|pipe| read(pipe, &mut buffer)) {
            None | Some(Err(Errno::AGAIN | Errno::INTR)) => {}
            Some(Ok(0) | Err(_)) => self.pipe = None,
            Some(Ok(count)) => {
                self.show(&buffer[..count], heading, progress);
                return true;
            }
        }
        false
    }

    fn show(&mut self, bytes: &[u8], heading: Heading, progress: &mut dyn Progress) {
        for line in self.lines.push(bytes) {
            progress.line(heading, &line);
            if self.last_lines.len() == LAST_LINES {
                self.last_lines.pop_front();
            }
            self.last_lines.push_back(line.chars().take(LAST_LINE_CHARS).collect());
        }
        if let Some(line) = self.lines.unfinished() {
            progress.status(heading, &line);
        }
    }
}
