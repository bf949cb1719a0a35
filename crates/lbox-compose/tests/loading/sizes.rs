use lbox_base::Result;
use lbox_compose::{Model, load};

use crate::{Host, assert_has};

fn model(text: &str) -> Result<Model> {
    load(&["/p/compose.yml".into()], &Host::new(text))
}

#[test]
fn a_service_cannot_ask_for_endless_hosts_or_time() {
    let long = "a".repeat(254);
    for (line, expected) in [
        (format!("extra_hosts: [{long}=b]"), "longer than 253"),
        (format!("extra_hosts: ['a={}']", ",".repeat(70_000)), "more than 65536 extra hosts"),
        ("stop_grace_period: 18446744073709551615s1000ms".into(), "expected a duration"),
    ] {
        let report = model(&format!("services:\n  s:\n    image: a\n    {line}")).unwrap_err();
        assert_has(&report.message, expected);
    }
    let twice = format!("---\nservices: {{s: {{extra_hosts: {{{long}: b}}}}}}\n").repeat(2);
    assert_has(&Host::new(&twice).error(), "longer than 253");
}

#[test]
fn an_anchor_is_warned_of_once() {
    let warnings = model("services:\n  a: &a {image: a, one: 1, two: 2}\n  b: *a\n  c: *a").unwrap().warnings;
    assert_eq!(warnings.len(), 2, "{warnings:?}");
}
