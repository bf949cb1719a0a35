//! The user's answers, one file to a project.
//!
//! ```text
//! <data>/trust/lock          held while any file changes
//! <data>/trust/<hash>.json   named after the project's folder
//! ```

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lbox_base::stored::Stored;
use lbox_base::text::short_hash;
use lbox_base::{Context, Dirs, Result};
use serde::{Deserialize, Serialize};

use crate::{Grant, Request, Source, State, Survey};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Always,
    /// For `initializeCommand`, which may call files that a running box can edit.
    UntilBoxRuns,
    Declined,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub grant: Grant,
    /// Who asked at the time.
    pub source: Source,
    pub answer: Answer,
}

#[derive(Serialize, Deserialize)]
struct TrustFile {
    folder: PathBuf,
    decisions: Vec<Decision>,
}

impl Stored for TrustFile {
    const VERSION: u32 = 1;
}

/// One project's answers. Every change is written at once, on top of what others have written.
#[derive(Debug, Clone)]
pub struct Decisions {
    store: PathBuf,
    folder: PathBuf,
    decisions: Vec<Decision>,
    unanswered: State,
}

impl Decisions {
    /// Reads the answers for a canonical project folder. Writes nothing.
    pub fn load(dirs: &Dirs, folder: &Path) -> Result<Self> {
        let mut loaded = Self::none(dirs, folder);
        loaded.decisions = loaded.read()?;
        Ok(loaded)
    }

    /// As if nothing had ever been answered.
    pub fn none(dirs: &Dirs, folder: &Path) -> Self {
        Self {
            store: dirs.data.join("trust"),
            folder: folder.into(),
            decisions: Vec::new(),
            unanswered: State::Undecided,
        }
    }

    /// As if everything had been declined.
    pub fn all_declined(dirs: &Dirs, folder: &Path) -> Self {
        Self { unanswered: State::Declined, ..Self::none(dirs, folder) }
    }

    /// With no answer but those about the project's own folder.
    pub(crate) fn about_the_folder(&self) -> Self {
        let mut own = self.clone();
        own.decisions.retain(|decision| matches!(decision.grant, Grant::Folder { .. }));
        own
    }

    pub fn list(&self) -> &[Decision] {
        &self.decisions
    }

    pub fn state(&self, grant: &Grant) -> State {
        match self.decisions.iter().find(|decision| decision.grant == *grant) {
            Some(Decision { answer: Answer::Declined, .. }) => State::Declined,
            Some(_) => State::Approved,
            None => self.unanswered,
        }
    }

    /// Approves `initializeCommand` until the box next runs, and anything else until it changes.
    pub fn approve<'a>(&mut self, requests: impl IntoIterator<Item = &'a Request>) -> Result<()> {
        self.record(
            requests,
            |request| if request.is_initialize() { Answer::UntilBoxRuns } else { Answer::Always },
        )
    }

    /// Like [`Self::approve`], but `initializeCommand` too stays approved until it changes.
    pub fn approve_always<'a>(&mut self, requests: impl IntoIterator<Item = &'a Request>) -> Result<()> {
        self.record(requests, |_| Answer::Always)
    }

    pub fn decline<'a>(&mut self, requests: impl IntoIterator<Item = &'a Request>) -> Result<()> {
        self.record(requests, |_| Answer::Declined)
    }

    /// Forgets one answer, so that the question is asked again.
    pub fn revoke(&mut self, grant: &Grant) -> Result<()> {
        self.keep(|decision| decision.grant != *grant)
    }

    pub fn revoke_all(&mut self) -> Result<()> {
        self.keep(|_| false)
    }

    /// Adds the answers of the same project in its former folder, where they then count no more.
    pub(crate) fn take_over(&mut self, former: &mut Self) -> Result<()> {
        self.update(|decisions| {
            for decision in former.list() {
                if decisions.iter().all(|own| own.grant != decision.grant) {
                    decisions.push(decision.clone());
                }
            }
        })?;
        former.revoke_all()
    }

    /// Call this before the box's first process starts.
    pub fn box_started(&mut self) -> Result<()> {
        self.keep(|decision| decision.answer != Answer::UntilBoxRuns)
    }

    /// Forgets what the project no longer asks for, so that asking again is a new question.
    pub fn forget_unasked(&mut self, survey: &Survey) -> Result<()> {
        self.keep(|decision| survey.may_ask(decision))
    }

    fn record<'a>(
        &mut self,
        requests: impl IntoIterator<Item = &'a Request>,
        answer: impl Fn(&Request) -> Answer,
    ) -> Result<()> {
        let decide = |asked: &Request| Decision {
            grant: asked.grant.clone(),
            source: asked.source,
            answer: answer(asked),
        };
        let new: Vec<_> = requests.into_iter().map(decide).collect();
        self.update(|decisions| {
            for decision in &new {
                match decisions.iter_mut().find(|old| old.grant == decision.grant) {
                    Some(old) => old.clone_from(decision),
                    None => decisions.push(decision.clone()),
                }
            }
        })
    }

    fn keep(&mut self, wanted: impl Fn(&Decision) -> bool) -> Result<()> {
        self.update(|decisions| decisions.retain(&wanted))
    }

    fn update(&mut self, change: impl Fn(&mut Vec<Decision>)) -> Result<()> {
        // Most starts change nothing, and should not pay for a lock and a synced write.
        self.decisions = self.read()?;
        let mut changed = self.decisions.clone();
        change(&mut changed);
        if changed == self.decisions {
            return Ok(());
        }
        let _lock = self.lock()?;
        let mut file = TrustFile { folder: self.folder.clone(), decisions: self.read()? };
        change(&mut file.decisions);
        file.save(&self.path())?;
        self.decisions = file.decisions;
        Ok(())
    }

    fn lock(&self) -> Result<File> {
        Dirs::create_private(&self.store)?;
        let path = self.store.join("lock");
        let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
        locked.with_context(|| format!("cannot lock {}", path.display()))
    }

    fn read(&self) -> Result<Vec<Decision>> {
        let file = TrustFile::load(&self.path())?.filter(|file| file.folder == self.folder);
        Ok(file.map(|file| file.decisions).unwrap_or_default())
    }

    fn path(&self) -> PathBuf {
        self.store.join(format!("{}.json", short_hash(self.folder.as_os_str().as_bytes(), 32)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    fn request(grant: Grant) -> Request {
        Request {
            description: grant.description(),
            grant,
            source: Source::File,
            service: None,
            state: State::Undecided,
        }
    }

    fn variable(name: impl ToString) -> Request {
        request(Grant::Variable { name: name.to_string() })
    }

    #[test]
    fn answers_are_kept_per_project_until_revoked() {
        let world = World::new();
        let (yes, no) = (variable("YES"), variable("NO"));
        let states = || [&yes, &no].map(|request| world.decisions().state(&request.grant));
        world.decisions().approve([&yes, &no]).unwrap();
        world.decisions().decline([&no]).unwrap();
        assert_eq!(states(), [State::Approved, State::Declined]);
        assert_eq!(Decisions::load(&world.host.dirs, &world.path("other")).unwrap().list(), []);

        world.decisions().revoke(&yes.grant).unwrap();
        assert_eq!(states(), [State::Undecided, State::Declined]);
        world.decisions().revoke_all().unwrap();
        assert_eq!(states(), [State::Undecided; 2]);
    }

    #[test]
    fn a_running_box_lapses_the_initialize_command_alone() {
        let world = World::new();
        let (command, other) = (request(Grant::Initialize { tasks: Vec::new() }), variable("A"));
        let states = || [&command, &other].map(|request| world.decisions().state(&request.grant));
        let mut loaded_earlier = world.decisions();
        world.decisions().approve([&command, &other]).unwrap();
        assert_eq!(states(), [State::Approved; 2]);
        loaded_earlier.box_started().unwrap();
        assert_eq!(states(), [State::Undecided, State::Approved]);

        world.decisions().approve_always([&command]).unwrap();
        world.decisions().box_started().unwrap();
        assert_eq!(states(), [State::Approved; 2]);
    }

    #[test]
    fn concurrent_writers_lose_nothing() {
        let world = World::new();
        std::thread::scope(|scope| {
            for number in 0..16 {
                let mut decisions = world.decisions();
                scope.spawn(move || decisions.approve([&variable(number)]).unwrap());
            }
        });
        assert_eq!(world.decisions().list().len(), 16);
    }

    #[test]
    fn a_start_with_nothing_to_change_writes_nothing() {
        let world = World::new();
        world.decisions().box_started().unwrap();
        assert!(!world.host.dirs.data.exists());
    }
}
