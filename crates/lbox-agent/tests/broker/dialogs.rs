use std::fs;
use std::path::Path;
use std::time::Duration;

use lbox_agent::broker::Options;
use lbox_agent::in_box::Client;
use lbox_agent::wire::{self, Request};
use lbox_audit::Answer;

use crate::rig::*;

const NOT_OK: &str = "ERR 83886194 Not confirmed";
const CANCEL: &str = "ERR 83886179 Operation cancelled";

/// Stands in for pinentry, giving one of `replies` to each dialog.
fn pinentry(rig: &Rig, flavor: &str, replies: &[&str]) {
    let replies: String = replies.iter().map(|reply| format!(" '{reply}'")).collect();
    let body = format!(
        r#"set --{replies}; echo OK hello
        while read -r line; do
            echo "$line" >> assuan
            case $line in
                GETINFO*) printf 'D {flavor}\nOK\n' ;;
                CONFIRM | GETPIN) printf '%b\n' "$1"; shift ;;
                *) echo OK ;;
            esac
        done"#
    );
    let script = rig.script("pinentry", &body);
    rig.remember(&[
        ("LBOX_PINENTRY", &script),
        ("WAYLAND_DISPLAY", &script),
        ("SSH_ASKPASS_REQUIRE", Path::new("never")),
    ]);
}

#[test]
fn only_pinentrys_ok_approves() {
    let rig = Rig::new();
    let timed = Answer::Timed { minutes: 15 };
    let cases: [(_, &[_], _); 10] = [
        ("gtk2", &["OK"], Answer::Once),
        ("gtk2", &[CANCEL], Answer::Denied),
        ("qt", &[NOT_OK, "OK"], timed.clone()),
        ("qt", &[NOT_OK, CANCEL], Answer::Denied),
        ("gtk2", &[NOT_OK, NOT_OK], Answer::Muted),
        ("gtk2", &["ERR 83918950 Inappropriate ioctl"], Answer::NobodyToAsk),
        ("gtk2:curses", &["OK"], Answer::NobodyToAsk),
        ("gnome3", &["OK"], Answer::Denied),
        ("gnome3", &["D yes\\nOK"], Answer::Once),
        ("gnome3", &["D remember\\nOK"], timed),
    ];
    for (index, (flavor, replies, expected)) in cases.into_iter().enumerate() {
        pinentry(&rig, flavor, replies);
        let signed = rig.commit(&index.to_string(), "<b>100%0AKey: x</b>");
        assert_eq!(signed.is_ok(), matches!(expected, Answer::Once | Answer::Timed { .. }));
        assert_eq!(rig.answers(&index.to_string()), [expected], "{flavor} {replies:?}");
    }
    assert_has(
        &fs::read_to_string(rig.path("assuan")).unwrap(),
        &["%0ASubject: \"(b)100%250AKey: x(/b)\"%0A"],
    );
}

#[test]
fn both_dialogs_unlock_a_key_file() {
    let rig = Rig::new();
    let sign_with_new = |name: &str, times: usize| {
        rig.succeed(&format!("mkdir -p .ssh; ssh-keygen -q -a 1 -t {name} -N '5% x' -f .ssh/id_{name}"));
        let client = Client::from(rig.connect("a"));
        let keys = client.keys().unwrap();
        let key = keys.iter().skip(1).find(|key| key.blob.escape_ascii().to_string().contains(name)).unwrap();
        (0..times).for_each(|_| sign_with(&client, &key.blob, b"x").unwrap());
    };
    rig.askpass(r#"case $1 in *wants*) ;; *"was wrong"*) echo '5% x' ;; *) echo typo ;; esac"#);
    sign_with_new("ed25519", 2);
    let is_confirmation: Vec<_> = rig.prompts().iter().map(|prompt| prompt.starts_with("confirm")).collect();
    assert_eq!(is_confirmation, [true, false, false, true]);

    // Each question starts the program anew, so the second finds the file that the first made.
    pinentry(&rig, "gtk2", &["'\"$(if [ -e asked ]; then printf %s 'D 5%25 x\\n'; fi; touch asked)\"'OK"]);
    sign_with_new("ecdsa", 1);
}

#[test]
fn a_dialog_closes_when_its_client_hangs_up() {
    let rig = Rig::new();
    rig.askpass("echo $$ > pid.new; mv pid.new pid; sleep 100");
    let (stream, keys) = (rig.connect("a"), Client::from(rig.connect("a")).keys().unwrap());
    wire::write_frame(&stream, &Request::Sign { key: &keys[0].blob, data: b"x", flags: 0 }.encode()).unwrap();
    eventually("the dialog opens", || rig.path("pid").exists());
    let process = Path::new("/proc").join(fs::read_to_string(rig.path("pid")).unwrap().trim());
    assert!(process.exists());
    drop(stream);
    eventually("it is withdrawn", || rig.answers("a") == [Answer::Withdrawn]);
    assert!(!process.exists());
}

#[test]
fn a_timeout_denies() {
    let rig = Rig::with(Options { timeout: Duration::from_millis(200), ..PATIENT });
    rig.askpass("sleep 100");
    assert_has(&rig.commit("a", "x").unwrap_err(), &["not answered in time"]);
    assert_eq!(rig.answers("a"), [Answer::TimedOut]);
}

fn force(rig: &Rig, askpass: &Path) {
    rig.remember(&[("SSH_ASKPASS", askpass), ("SSH_ASKPASS_REQUIRE", Path::new("force"))]);
}

#[test]
fn a_forced_askpass_is_recorded_and_ends_with_the_next_command_or_boot() {
    let rig = Rig::new();
    force(&rig, Path::new("/bin/true"));
    rig.commit("a", "x").unwrap();
    assert_has(&rig.events("a").last().unwrap().to_string(), &["allowed once", "asked through /bin/true"]);
    rig.remember(&[]);
    assert_has(&rig.commit("a", "x").unwrap_err(), &["nowhere to ask"]);

    force(&rig, Path::new("/bin/true"));
    let (file, boot) = (rig.dirs.data.join("agent/session.json"), "/proc/sys/kernel/random/boot_id");
    let saved = fs::read_to_string(&file).unwrap();
    fs::write(file, saved.replace(fs::read_to_string(boot).unwrap().trim(), "earlier")).unwrap();
    assert_has(&rig.commit("a", "x").unwrap_err(), &["nowhere to ask"]);
}

#[test]
fn a_program_in_the_project_does_not_answer_for_its_box() {
    let rig = Rig::new();
    rig.succeed("mkdir a b; cp /bin/true a/true; ln -s /bin/true a/link; ln -s a/link true");
    for askpass in ["a/true", "a/link", "true"] {
        force(&rig, &rig.path(askpass));
        assert_has(&rig.commit("a", "x").unwrap_err(), &["nowhere to ask"]);
        rig.commit("b", "x").unwrap();
    }
}

#[test]
fn a_covered_request_can_still_ask_for_the_passphrase() {
    let rig = Rig::new();
    rig.succeed("mkdir .ssh; ssh-keygen -q -a 1 -t ed25519 -N sesame -f .ssh/id_ed25519");
    let client = Client::from(rig.connect("a"));
    let sign = || sign_with(&client, &client.keys().unwrap()[1].blob, &sshsig("file", "x"));
    rig.askpass("case $1 in *wants*) echo remember ;; *) false ;; esac");
    assert_has(&sign().unwrap_err(), &["stays locked"]);
    rig.askpass("echo sesame");
    sign().unwrap();
    assert_eq!(rig.answers("a").last(), Some(&Answer::Covered));
}
