use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::thread::JoinHandleExt;
use std::process::Command;
use std::thread::{self, JoinHandle};

use lbox_agent::console;
use lbox_agent::in_box::Client;
use lbox_agent::wire::{self, Request};
use lbox_audit::Answer;
use lbox_base::Result;
use nix::sys::pthread::pthread_kill;
use nix::sys::signal::Signal;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};

use crate::rig::*;

struct Screen {
    master: File,
    unread: String,
    console: JoinHandle<Result<()>>,
}

impl Screen {
    fn open(rig: &Rig) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags).unwrap();
        unlockpt(&master).unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        let (tty, places) = (ioctl_tiocgptpeer(&master, flags).unwrap(), rig.places.clone());
        let console = thread::spawn(move || {
            console::run_on(tty.as_fd(), tty.as_fd(), &places, || Command::new("true"))
        });
        let mut screen = Self { master: master.into(), unread: String::new(), console };
        screen.read_to("appear here");
        screen
    }

    fn read_to(&mut self, text: &str) -> String {
        eventually(&format!("the console shows {text:?}"), || {
            let _ = self.master.read_to_string(&mut self.unread);
            self.unread.contains(text)
        });
        self.unread.drain(..self.unread.find(text).unwrap() + text.len()).collect()
    }

    fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    fn assert_ends_restored(self) {
        self.console.join().unwrap().unwrap();
        assert!(tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));
    }
}

#[test]
fn p14_queued_prompts_are_escaped_and_answered_one_by_one() {
    let rig = Rig::new();
    rig.askpass("true");
    let mut screen = Screen::open(&rig);
    thread::scope(|scope| {
        scope.spawn(|| rig.commit("a", "First \x1b[2J").unwrap());
        assert_has(&screen.read_to("[y] allow once"), &[r#""First \u{1b}[2J""#, "A <a@example.com>"]);
        scope.spawn(|| rig.commit("a", "Second").unwrap_err());
        eventually("the second waits", || rig.requests("a") == 2);
        screen.press("y");
        assert_has(&screen.read_to("\"Second\""), &["allowed once"]);
        screen.read_to("[y] allow once");
        screen.press("\r");
    });
    assert_has(&screen.read_to("denied: sign a git commit"), &["Box \"a\""]);
    assert_eq!(rig.answers("a"), [Answer::Once, Answer::Denied]);
    assert!(rig.prompts().is_empty());
    screen.press("\x03");
    screen.assert_ends_restored();
}

#[test]
fn two_consoles_share_a_prompt_and_the_desktop_takes_over_from_the_last() {
    let rig = Rig::new();
    rig.askpass("false");
    let mut first = Screen::open(&rig);
    let mut second = thread::scope(|scope| {
        scope.spawn(|| rig.commit("a", "Shared").unwrap());
        first.read_to("Shared");
        let mut second = Screen::open(&rig);
        second.read_to("[t] for 15 min");
        second.press("t");
        first.read_to("allowed for 15 min");
        second
    });
    pthread_kill(first.console.as_pthread_t(), Signal::SIGTERM).unwrap();
    first.assert_ends_restored();

    rig.commit("a", "Covered").unwrap();
    eventually("the approval is ended", || {
        thread::sleep(std::time::Duration::from_secs(1));
        second.press("r");
        let _ = second.master.read_to_string(&mut second.unread);
        second.unread.contains("Ended all")
    });
    thread::scope(|scope| {
        scope.spawn(|| rig.commit("a", "Orphan").unwrap_err());
        second.read_to("Orphan");
        // A key that comes as the prompt opens is discarded.
        second.read_to("[y] allow once");
        second.press("\x03");
    });
    assert_has(&rig.prompts()[0], &["Orphan"]);
}

#[test]
fn a_passphrase_is_not_shown() {
    let rig = Rig::new();
    rig.succeed("mkdir .ssh; ssh-keygen -q -a 1 -t ed25519 -N sesame -f .ssh/id_ed25519");
    let (mut screen, client) = (Screen::open(&rig), Client::from(rig.connect("a")));
    thread::scope(|scope| {
        scope.spawn(|| sign_with(&client, &client.keys().unwrap()[1].blob, b"x").unwrap());
        screen.read_to("[y] allow once");
        screen.press("y");
        screen.read_to("Passphrase (not shown");
        screen.press("sesame\r");
    });
    assert!(!screen.read_to("Waiting").contains("sesame"));
    screen.press("\x03");
    screen.assert_ends_restored();
}

#[test]
fn without_a_terminal_the_console_says_so() {
    let (rig, null) = (Rig::new(), File::open("/dev/null").unwrap());
    let report =
        console::run_on(null.as_fd(), null.as_fd(), &rig.places, || Command::new("true")).unwrap_err();
    assert_has(&report.message, &["needs a terminal"]);
}

#[test]
fn typing_a_passphrase_answers_no_other_request() {
    let rig = Rig::new();
    rig.succeed("mkdir .ssh; ssh-keygen -q -a 1 -t ed25519 -N tiger -f .ssh/id_ed25519");
    let (mut screen, stream) = (Screen::open(&rig), rig.connect("a"));
    let key = &Client::from(rig.connect("a")).keys().unwrap()[1].blob;
    wire::write_frame(&stream, &Request::Sign { key, data: b"x", flags: 0 }.encode()).unwrap();
    screen.read_to("[y] allow once");
    thread::scope(|scope| {
        scope.spawn(|| rig.commit("a", "Slipped").unwrap());
        eventually("the second waits", || rig.requests("a") == 2);
        screen.press("y");
        assert!(!screen.read_to("Passphrase (not shown").contains("Slipped"));

        drop(stream);
        screen.read_to("Slipped");
        screen.read_to("Press Enter");
        for key in ["t", "\r"] {
            // Past the time in which any prompt ignores keys.
            thread::sleep(std::time::Duration::from_secs(1));
            screen.press(key);
        }
        screen.read_to("[y] allow once");
        screen.press("y");
    });
    assert!(matches!(rig.answers("a")[..], [Answer::Once, Answer::Failed { .. }, Answer::Once]));
    assert_has(&rig.events("a").last().unwrap().to_string(), &["asked through console"]);
    screen.press("\x03");
    screen.assert_ends_restored();
}
