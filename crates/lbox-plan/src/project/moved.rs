//! Taking a project, and what the user has decided about it, to the folder that it was moved to.

use std::path::Path;

use lbox_base::{Dirs, Move, Result};

use crate::{ConfigFile, Decisions, MaskLists, MaskedFiles, Project, git_root};

impl Project {
    /// How its paths change if its folder is `to` now.
    pub fn move_to(&self, to: &Path) -> Move {
        let above = self.git_root.clone().zip(git_root(to).map(Path::to_owned));
        let came_along =
            |(old, new): &(_, _)| self.folder.strip_prefix(old) == to.strip_prefix(new) && new != to;
        Move { from: self.folder.clone(), to: to.into(), above: above.filter(came_along) }
    }

    #[must_use]
    pub fn moved(&self, moved: &Move) -> Self {
        let config = |config: ConfigFile| ConfigFile { path: moved.of(&config.path), ..config };
        Self {
            folder: moved.to.clone(),
            config: self.config.clone().map(config),
            git_root: self
                .git_root
                .as_deref()
                .map(|root| moved.of(root))
                .filter(|root| moved.to.starts_with(root)),
            built_from: self.built_from.iter().map(|input| input.moved(moved)).collect(),
            compose_files: self.compose_files.moved(moved),
            ..self.clone()
        }
    }
}

/// Moves the project's settings and answers, and copies its masks. It can be done twice.
pub fn move_decisions(dirs: &Dirs, home: &Path, moved: &Move) -> Result<()> {
    let Move { from, to, .. } = moved;
    crate::settings::rename_project(dirs, home, moved)?;
    MaskLists::kept(dirs, from)?.with(&MaskLists::kept(dirs, to)?).keep(dirs, to)?;
    let mut masked = MaskedFiles::of(dirs, from)?;
    let own = MaskedFiles::of(dirs, to)?.files;
    masked.files.retain(|file| !own.contains(file));
    masked.files.extend(own);
    masked.keep(dirs, to)?;
    Decisions::load(dirs, to)?.take_over(&mut Decisions::load(dirs, from)?)
}
