//! Who is asking, and about which folder and box.

pub mod label;
pub mod moved;
pub mod owner;
pub mod reach;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Once;

use lbox_base::in_use::Lease;
use lbox_base::{Context as _, Dirs, Report, Result};
use lbox_image::Store;
use lbox_keys::Keyring;
use lbox_plan::{Env, Host, Settings};
use lbox_runtime::host::HostUser;
use lbox_supervisor::boxes::{BoxDir, Record};

use self::reach::Reach;
use crate::output;

#[derive(Debug)]
pub struct Context {
    pub user: HostUser,
    pub dirs: Dirs,
    /// The current folder, or the one that `-C` named. Canonical.
    pub here: PathBuf,
    /// Which of a project's boxes `--name` chose.
    pub label: Option<String>,
}

/// Makes a path that the user gave canonical, and sees that it is a folder.
pub fn folder(path: &Path) -> Result<PathBuf> {
    let found = path.join(".").metadata().and_then(|_| path.canonicalize());
    let found = found.with_context(|| format!("cannot enter {}", path.display()));
    found.map_err(|report| report.or_hint("name a project's folder"))
}

/// The path as the user sees it, with the links that their shell's `cd` went through.
pub fn as_typed(path: &Path) -> PathBuf {
    let here = env::current_dir().unwrap_or_else(|_| "/".into());
    let shells = env::var_os("PWD").map(PathBuf::from).filter(|shells| shells.is_absolute());
    shells.filter(|shells| shells.canonicalize().is_ok_and(|real| real == here)).unwrap_or(here).join(path)
}

/// A box whose record cannot be read is passed over here; `lbox ls` reports it.
fn records(dirs: &Dirs) -> impl Iterator<Item = Record> {
    BoxDir::all(dirs).into_iter().flatten().filter_map(|dir| dir.record().ok()?)
}

/// Where a box may have made a link. That is anywhere while one's record cannot be read.
fn box_places(dirs: &Dirs) -> Vec<PathBuf> {
    static TOLD: Once = Once::new();
    let (reach, gap) = Reach::survey(dirs);
    let Some(gap) = gap else { return reach.0 };
    TOLD.call_once(|| output::advice(&gap.during("any link counts as one that a box could have made")));
    vec!["/".into()]
}

impl Context {
    pub fn new(here: PathBuf) -> Result<Self> {
        let user = HostUser::current()?;
        Ok(Self { dirs: Dirs::new(&user.home, |name| env::var_os(name)), user, here, label: None })
    }

    pub fn labelled(self, label: Option<String>) -> Self {
        Self { label, ..self }
    }

    /// The place of the chosen box of a project.
    pub fn box_dir(&self, project: &Path) -> BoxDir {
        BoxDir::of(&self.dirs, project).labelled(self.label.as_deref())
    }

    pub fn store(&self) -> Store {
        Store::new(self.dirs.data.join("images"))
    }

    /// Keeps `lbox gc` from the images that this command finds or makes, until it is dropped.
    pub fn lease(&self) -> Result<Lease> {
        Lease::take(&self.dirs)
    }

    pub fn keyring(&self) -> Keyring {
        Keyring::new(&self.dirs, &self.user.home)
    }

    pub fn settings(&self, project: Option<&Path>) -> Result<Settings> {
        Settings::load(&self.dirs, &self.user.home, project)
    }

    /// What the planner needs to know for a project.
    pub fn host(&self, project: &Path) -> Result<Host> {
        Ok(Host {
            home: self.user.home.clone(),
            user: self.user.name.clone(),
            dirs: self.dirs.clone(),
            env: variables(),
            settings: self.settings(Some(project))?,
            secrets: crate::secrets::managed(&self.dirs, project)?,
            box_places,
            is_public_rule: |rule| Ok(rule.parse::<lbox_net::Rule>()?.is_public()),
        })
    }

    pub fn reach(&self) -> Reach {
        Reach::of_boxes(&self.dirs)
    }

    /// Fails if a box may have chosen where this path leads.
    pub fn refuse_planted_link(&self, absolute: &Path) -> Result<()> {
        let mut gap = None;
        // This is called only if there is a link.
        lbox_plan::refuse_planted_link(absolute, || {
            let reach;
            (reach, gap) = Reach::survey(&self.dirs);
            reach.0
        })?;
        let step =
            format!("cannot tell whether a box made the link that {} goes through", absolute.display());
        gap.map_or(Ok(()), |gap| Err(gap.during(step)))
    }

    /// The folder of another box that can write to this one.
    pub fn box_around(&self, folder: &Path) -> Option<PathBuf> {
        let mut others = records(&self.dirs).filter(|record| record.project.folder != folder);
        let outer = others.find(|record| record.places().any(|place| folder.starts_with(place)))?;
        Some(outer.project.folder)
    }

    /// The box of this folder, or of the nearest one above that has a box.
    pub fn nearest_box(&self) -> Result<(BoxDir, Record)> {
        let label = self.label.as_deref();
        let (dir, record) = BoxDir::nearest(&self.dirs, &self.here, label)?.ok_or_else(|| {
            moved::explain(self).unwrap_or_else(|| {
                Report::new(format!("{} has no box, and nor has any folder above it", self.here.display()))
                    .or_hint("`lbox up` makes one, and `lbox ls` lists those you have")
            })
        })?;
        if dir.label() == label {
            return Ok((dir, record));
        }
        Err(label::not_found(&record.project.folder, label, &dir.labelled(label).others()?))
    }

    /// The box of this name, or else the nearest.
    pub fn chosen_box(&self, name: Option<&str>) -> Result<(BoxDir, Record)> {
        let Some(name) = name else { return self.nearest_box() };
        let found = self.boxes()?.into_iter().find(|(_, record)| record.name == name);
        let by_label = || {
            let nearest = BoxDir::nearest(&self.dirs, &self.here, Some(&label::parse(name).ok()?));
            nearest.ok()?.filter(|(dir, _)| dir.label() == Some(name))
        };
        found.or_else(by_label).ok_or_else(|| {
            Report::new(format!("there is no box called {name:?}")).or_hint("`lbox ls` lists them")
        })
    }

    /// Every box, by name. One that cannot be read is reported, and hides no other.
    pub fn boxes(&self) -> Result<Vec<(BoxDir, Record)>> {
        let mut boxes = Vec::new();
        for dir in BoxDir::all(&self.dirs)? {
            match dir.record() {
                Ok(record) => boxes.extend(record.map(|record| (dir, record))),
                Err(report) => output::notice(report),
            }
        }
        boxes.sort_by(|(_, one), (_, other)| one.name.cmp(&other.name));
        Ok(boxes)
    }

    /// The folder of the nearest box. Without one, the nearest that has a configuration within this
    /// git repository, or else this one.
    pub fn project_folder(&self) -> Result<PathBuf> {
        if let Some((_, record)) = BoxDir::nearest(&self.dirs, &self.here, self.label.as_deref())? {
            return Ok(record.project.folder);
        }
        Ok(self.up_to_repository().find(|folder| has_config(folder)).unwrap_or(&self.here).into())
    }

    /// This folder, and those above it in its git repository.
    pub fn up_to_repository(&self) -> impl Iterator<Item = &Path> {
        let depth = self.here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        self.here.ancestors().take(depth + 1)
    }
}

pub fn has_config(folder: &Path) -> bool {
    devcontainer_schema::discover(folder).is_ok_and(|files| !files.is_empty())
}

/// This process's variables, but for any that are not UTF-8.
pub fn variables() -> Env {
    env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}
