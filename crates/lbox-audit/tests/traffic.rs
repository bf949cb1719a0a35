//! What a gateway can and cannot do to the record.
#![cfg(test)]

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;

use lbox_audit::{
    Batch, Destination, Event, Reader, Seen, Source, Summary, Verdict, append, read, serve_gateway,
};

fn send(path: &Path, lines: impl IntoIterator<Item = String>) {
    let (mut gateway, writer) = UnixStream::pair().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| serve_gateway(&writer, path, false, |report| panic!("{report}")));
        for line in lines {
            writeln!(gateway, "{line}").unwrap();
            gateway.read_exact(&mut [0]).unwrap();
        }
        drop(gateway);
    });
}

fn reached(host: &str) -> Seen {
    Seen { connections: 1, ..Seen::now(Destination::parse(&format!("{host}:443"))) }
}

fn refusal(number: usize) -> Event {
    let to = Destination::parse(&format!("{number}.example.org:443"));
    Event::Refused { to, source: Source::default(), reason: "no".repeat(400) }
}

fn approval() -> Event {
    Event::Grant { grant: "everything".into(), verdict: Verdict::Approved }
}

#[test]
fn a_flood_is_counted_and_pushes_out_no_approval() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    append(&path, &approval()).unwrap();
    let mut batch = Batch::default();
    (0..1000).for_each(|number| batch.push(refusal(number)));
    send(&path, vec![serde_json::to_string(&batch).unwrap(); 20]);

    let events: Vec<_> = read(&path).unwrap().into_iter().map(|entry| entry.event.unwrap()).collect();
    assert_eq!((events.first(), events.last()), (Some(&approval()), Some(&Event::Dropped { count: 744 })));
    let files = fs::read_dir(folder.path()).unwrap();
    assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 3 << 20);
}

#[test]
fn a_gateway_cannot_record_an_approval() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    let mut batch = Batch::default();
    (0..2).for_each(|number| batch.push(refusal(number)));
    let text = |event| serde_json::to_string(&event).unwrap();
    let forged = serde_json::to_string(&batch).unwrap().replace(&text(refusal(0)), &text(approval()));
    assert!(forged.contains("everything"));
    send(&path, [forged]);
    let events: Vec<_> = read(&path).unwrap().into_iter().map(|entry| entry.event).collect();
    assert_eq!(events, [Ok(refusal(1))]);
}

#[test]
fn no_flood_of_names_pushes_out_the_hosts_in_use() {
    let mut sum = Summary::default();
    sum.add(reached("early.example.org"));
    for number in 0..10_000 {
        sum.add(reached(&format!("{number}.example.net")));
        sum.add(Seen { connections: 0, refused: 1, ..reached(&format!("{number}.test")) });
        if number == 5000 {
            sum.add(reached("late.example.org"));
        }
    }
    let has = |sum: &Summary, host: &str| sum.hosts().iter().any(|seen| seen.host == host);
    assert!(has(&sum, "late.example.org"));
    assert_eq!(sum.hosts().len() as u64 + sum.left_out(), 20_002);

    (0..10_000).for_each(|number| sum.add(reached(&format!("{number}.example"))));
    assert!(has(&sum, "early.example.org") && sum.hosts().len() <= 3072);
}

#[test]
fn a_follower_gets_each_entry_once_across_rotations() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    let (mut reader, mut got) = (Reader::new(&path), Vec::new());
    for number in 0..4000 {
        append(&path, &refusal(number)).unwrap();
        if number % 500 == 499 {
            got.extend(reader.news().unwrap().into_iter().map(|entry| entry.event.unwrap()));
        }
    }
    assert!(read(&path).unwrap().len() < 4000);
    assert!(got.into_iter().eq((0..4000).map(refusal)));
}
