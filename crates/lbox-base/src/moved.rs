//! Where paths lie after a project's folder was moved.

use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
    /// The repository above the folder, before and after, if that came along.
    pub above: Option<(PathBuf, PathBuf)>,
}

impl Move {
    /// The folder, and any repository above it, each before and after.
    pub fn folders(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        [(&self.from, &self.to)].into_iter().chain(self.above.as_ref().map(|(from, to)| (from, to)))
    }

    pub fn of(&self, path: &Path) -> PathBuf {
        let moved =
            |(from, to): (&PathBuf, &PathBuf)| Some(to.iter().chain(path.strip_prefix(from).ok()?).collect());
        self.folders().find_map(moved).unwrap_or_else(|| path.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lay_in_the_folders_moves() {
        let above = Some(("/old".into(), "/new".into()));
        let moved = Move { from: "/old/app".into(), to: "/new/site".into(), above };
        for (before, after) in [
            ("/old/app", "/new/site"),
            ("/old/app/a", "/new/site/a"),
            ("/old/apple", "/new/apple"),
            ("/older", "/older"),
        ] {
            assert_eq!(moved.of(before.as_ref()).as_os_str(), after);
        }
    }
}
