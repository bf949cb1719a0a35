//! Takes one path from one state to another. It can be cut off anywhere and run again.
//!
//! What the path held is first moved aside in one step, and only then looked at for the last time, so
//! that an edit which the host saves at that very moment is seen and put back.

use std::io;

use super::tree::{Place, State};

#[derive(Debug)]
pub struct Swap<'a> {
    pub place: &'a Place,
    pub from: &'a State,
    pub to: &'a State,
    /// The bytes of `to`, if that is a file.
    pub content: &'a Place,
    /// A name beside the path that nothing else uses.
    pub spare: &'a str,
}

impl Swap<'_> {
    /// Tells whether the path is now as wanted. If not, it is as the host left it.
    pub fn run(&self) -> io::Result<bool> {
        let aside = self.place.sibling(self.spare)?;
        let part = self.place.sibling(format!("{}.part", self.spare))?;
        self.tidy(&aside, &part)?;
        let found = self.place.state()?;
        if !found.is_like(self.from) {
            return Ok(found.is_like(self.to));
        }
        let moved = self.replace(&aside, &part);
        let was_raced = self.tidy(&aside, &part)?;
        Ok(moved? && !was_raced)
    }

    fn replace(&self, aside: &Place, part: &Place) -> io::Result<bool> {
        match (self.from, self.to) {
            (State::Folder { .. }, _) => self.place.remove_folder(),
            (_, State::Folder { .. }) => self.place.make(self.to, self.content).map(|()| true),
            (_, State::Absent) => self.place.move_to(aside),
            (State::Absent, _) => part.make(self.to, self.content).and_then(|()| part.move_to(self.place)),
            _ => {
                // Under a name of its own, half a copy cannot be mistaken for the host's edit.
                part.make(self.to, self.content)?;
                Ok(part.move_to(aside)? && aside.exchange(self.place).map(|()| true)?)
            }
        }
    }

    /// Clears both spare names, and tells whether an edit of the host's had to be put back.
    fn tidy(&self, aside: &Place, part: &Place) -> io::Result<bool> {
        part.unlink()?;
        let is_copied = |state: &State| state == self.from || state == self.to;
        match aside.state()? {
            State::Absent => return Ok(false),
            state if is_copied(&state) => return aside.unlink().map(|()| false),
            _ => {}
        }
        if aside.move_to(self.place)? {
            return Ok(true);
        }
        if self.place.state()? == *self.to {
            aside.exchange(self.place)?;
        }
        if !is_copied(&aside.state()?) {
            let message =
                format!("the host changed it twice, and one version is beside it as {}", self.spare);
            return Err(io::Error::other(message));
        }
        aside.unlink().map(|()| true)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::tree::Tree;
    use super::*;

    #[test]
    fn an_edit_that_lands_after_the_check_is_put_back() {
        for deletes in [false, true] {
            let dir = tempfile::tempdir().unwrap();
            let tree = Tree::open(&dir.path().canonicalize().unwrap(), None).unwrap();
            fs::write(dir.path().join("file"), "base").unwrap();
            fs::write(dir.path().join("new"), "box").unwrap();
            let [place, content, aside, part] =
                ["file", "new", "spare", "spare.part"].map(|name| tree.existing(name).unwrap());
            let to = if deletes { State::Absent } else { content.state().unwrap() };
            let from = place.state().unwrap();
            let swap = Swap { place: &place, from: &from, to: &to, content: &content, spare: "spare" };

            fs::write(dir.path().join("file"), "host").unwrap();
            assert!(swap.replace(&aside, &part).unwrap());
            assert_eq!(place.state().unwrap(), to);
            assert!(!swap.run().unwrap());
            assert_eq!(fs::read_to_string(dir.path().join("file")).unwrap(), "host");
            assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
        }
    }
}
