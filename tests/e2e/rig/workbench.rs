//! What a person does in the browser editor.

use std::time::{Duration, Instant};

use super::{Browser, World, key, poll};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Workbench {
    pub browser: Browser,
}

impl Workbench {
    /// Opens the editor, and waits until its explorer lists a file of the workspace.
    #[track_caller]
    pub fn open(world: &World, url: &str, file: &str) -> Self {
        let browser = Browser::start(world);
        browser.open(url);
        browser.wait_for(".explorer-folders-view .monaco-list-row", file);
        Self { browser }
    }

    /// Opens a terminal and waits for the shell's prompt.
    #[track_caller]
    pub fn open_terminal(&self) {
        self.pick(">Terminal: Create New Terminal", "Create New Terminal");
        self.browser.wait_for(".xterm-rows", "$");
        self.focus_terminal();
    }

    #[track_caller]
    pub fn focus_terminal(&self) {
        self.pick(">Terminal: Focus on Terminal View", "Focus on Terminal View");
        self.browser.wait_for(".xterm.focus", "");
    }

    /// Types a line in the terminal, and waits for the terminal to show `answer`.
    #[track_caller]
    pub fn run(&self, line: &str, answer: &str) {
        assert!(!line.contains(answer), "the echo of the line would pass for its answer");
        self.browser.type_text(&format!("{line}\n"));
        self.browser.wait_for(".xterm-rows", answer);
    }

    /// Types in the quick-open field, and takes the first choice once it is `choice`.
    #[track_caller]
    pub fn pick(&self, query: &str, choice: &str) {
        let mut asked: Option<Instant> = None;
        let offered = poll(|| {
            // The list does not follow commands that appear while the editor is still starting.
            if asked.is_none_or(|at| at.elapsed() > ASK_AGAIN_AFTER) {
                self.ask(query);
                asked = Some(Instant::now());
            }
            self.browser.shows(".quick-input-list .monaco-list-row.focused", choice).then_some(())
        });
        assert!(offered.is_some(), "{choice:?} is not the first choice in:\n{}", self.browser.text());
        self.browser.press(&[key::ENTER]);
    }

    #[track_caller]
    fn ask(&self, query: &str) {
        self.browser.press(&[key::F1]);
        self.browser.wait_for(".quick-input-widget:focus-within", "");
        self.browser.press(&[key::CONTROL, 'a']);
        self.browser.type_text(query);
    }

    #[track_caller]
    pub fn wait_for_tab(&self, name: &str) {
        self.browser.wait_for(".tab.active", name);
    }
}
