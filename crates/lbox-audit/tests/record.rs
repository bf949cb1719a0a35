#![cfg(test)]

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;

use lbox_audit::{Answer, Event, Purpose, Request, Unreadable, append, read};

fn request(subject: &str) -> Request {
    Request {
        id: "7".into(),
        key_fingerprint: "SHA256:abc".into(),
        key_name: "work".into(),
        purpose: Purpose::Commit { subject: subject.into(), author: "A <a@example.com>".into() },
        description: format!("sign commit {subject}"),
    }
}

fn answered(subject: &str, answer: Answer) -> Event {
    Event::SignAnswered { request: request(subject), answer, asked_through: None }
}

fn prompted(subject: &str, answer: Answer) -> Event {
    Event::SignAnswered { request: request(subject), answer, asked_through: Some("console".into()) }
}

#[test]
fn events_of_all_classes_come_back_in_order_from_private_files() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("audit.jsonl");
    assert_eq!(read(&path).unwrap(), []);
    let events = [
        Event::SignRequested { request: request("one") },
        answered("one", Answer::Timed { minutes: 5 }),
        Event::KeysListed { count: 2 },
        answered("two", Answer::Covered),
        answered("three", Answer::Once),
    ];
    events.iter().for_each(|event| append(&path, event).unwrap());
    let entries = read(&path).unwrap();
    assert_eq!(entries.iter().map(|entry| entry.event.clone().unwrap()).collect::<Vec<_>>(), events);
    assert!(
        entries[1]
            .to_string()
            .ends_with("request 7 allowed for 5 min: sign commit one; key work (SHA256:abc)")
    );
    assert!(entries[1].to_json().starts_with(r#"{"version":1,"time":"2"#));
    for file in fs::read_dir(dir.path()).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().mode() & 0o777, 0o600);
    }
}

#[test]
fn unknown_newer_and_torn_lines_are_named_and_hide_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("audit.jsonl");
    let mut file = fs::File::create(&path).unwrap();
    writeln!(file, r#"{{"version":1,"time":"2020-01-01T00:00:00Z","event":"connected"}}"#).unwrap();
    writeln!(file, r#"{{"version":2,"event":"keys-listed","count":1}}"#).unwrap();
    file.write_all(b"{\"version\":1,\"ti\xff").unwrap();
    append(&path, &answered("after", Answer::Once)).unwrap();

    let entries = read(&path).unwrap();
    let expected = [
        Err(Unreadable::UnknownEvent("connected".into())),
        Err(Unreadable::NewerVersion),
        Err(Unreadable::Damaged),
        Ok(answered("after", Answer::Once)),
    ];
    assert_eq!(entries.iter().map(|entry| entry.event.clone()).collect::<Vec<_>>(), expected);
    assert!(entries[1].to_string().contains("format version 2"));
    assert!(serde_json::from_str::<serde_json::Value>(&entries[2].to_json()).is_ok());
}

#[test]
fn p14_text_from_a_box_is_bounded_and_inert_on_disk_and_on_screen() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("audit.jsonl");
    append(&path, &answered(&"\x1b[2J\n\u{9b}\u{202e}é".repeat(20_000), Answer::Once)).unwrap();
    let entry = &read(&path).unwrap()[0];
    for text in [entry.to_string(), entry.to_json(), fs::read_to_string(&path).unwrap().trim_end().into()] {
        assert!(text.contains("[2J") && text.len() < 16_000);
        assert!(!text.contains(['\x1b', '\n', '\u{9b}', '\u{202e}']));
    }
}

#[test]
fn a_flood_stays_bounded_and_leaves_every_prompt() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("audit.jsonl");
    let kept = [Answer::Timed { minutes: 5 }, Answer::Denied, Answer::Muted, Answer::TimedOut];
    let kept = kept.map(|answer| prompted("kept", answer));
    append(&path, &answered("lost", Answer::Muted)).unwrap();
    kept.iter().for_each(|event| append(&path, event).unwrap());
    for answer in [Answer::Muted, Answer::Covered] {
        let event = answered(&"x".repeat(1000), answer);
        (0..1200).for_each(|_| append(&path, &event).unwrap());
    }
    let oldest = read(&path).unwrap().into_iter().take(kept.len());
    assert_eq!(oldest.map(|entry| entry.event.unwrap()).collect::<Vec<_>>(), kept);
    let size: u64 =
        fs::read_dir(dir.path()).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(size < 4 << 20, "{size}");
}

#[test]
fn several_writers_lose_nothing_across_a_rotation() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("audit.jsonl");
    let event = answered(&"x".repeat(1000), Answer::RateLimited);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..150).for_each(|_| append(&path, &event).unwrap()));
        }
    });
    assert!(dir.path().join("audit.jsonl.routine.old").exists());
    assert_eq!(read(&path).unwrap().iter().filter(|entry| entry.event.as_ref() == Ok(&event)).count(), 600);
}
