use serde_json::json;

use crate::{Host, assert_has};

#[test]
fn plain_values_lose_nothing() {
    let tree = Host::new("a: [3.10, 0440, no, 22:22, True, 'true', ~, !!str null, '']\n5: x").load();
    assert_eq!(tree, json!({"a": ["3.10", "0440", "no", "22:22", true, "true", null, "null", ""], "5": "x"}));
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_maps_over_later() {
    let text = "x-a: &a {p: a, q: a}\nx-b: &b {<<: *a, q: b, r: b, s: b}\nc: {p: c, <<: [*a, *b], s: c}";
    assert_eq!(Host::new(text).load(), json!({"c": {"p": "c", "q": "a", "r": "b", "s": "c"}}));
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let text = "# é\na: |\n  one\n  two\nb: c # d\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(Host::new(&windows).load(), json!({"a": "one\ntwo\n", "b": "c"}));
    assert_has(&Host::new(&format!("{windows}é: ${{\r\n")).error(), "/p/compose.yml:6:4:");
}

#[test]
fn documents_merge_like_files() {
    let tree = Host::new("---\na: 1\nb: 1\n---\n---\nb: 2\n...\n").load();
    assert_eq!(tree, json!({"a": "1", "b": "2"}));
}

#[test]
fn faults_have_a_place_and_a_cause() {
    for (text, place, cause) in [
        ("# nothing\n", ":1:1:", "is empty"),
        ("- a", ":1:1:", "is a map, but this is a list"),
        ("a:\n  b: c: d", ":2:", "not valid YAML"),
        ("a:\n\tb: c", ":2:", "indent with spaces"),
        ("a:\n  b:\u{a0}c", ":2:3:", "no-break space"),
        ("a:\n\u{a0}\u{a0}b: c", ":2:1:", "no-break space"),
        ("a: *none", ":1:4:", "anchor"),
        ("a: &a [*a]", ":1:8:", "inside its own anchor"),
        ("a: 1\nb: 2\na: 3", ":3:1:", "already on line 1"),
        ("a: {<<: [b]}", ":1:5:", "`<<` takes a map"),
        ("a: !overide []", ":1:", "`!overide` is not a tag"),
        ("a: {{ b }}", ":1:5:", "a key must be text"),
    ] {
        let error = Host::new(text).error();
        assert_has(&error, &format!("/p/compose.yml{place}"));
        assert_has(&error, cause);
    }
}

#[test]
fn small_files_cannot_become_huge_or_deep() {
    let chain = |count: usize, level: fn(usize) -> String| {
        (1..count)
            .map(|n| format!("a{n}: &a{n} {}\n", level(n - 1)))
            .fold("a0: &a0 x\n".to_owned(), |a, b| a + &b)
    };
    assert_has(&Host::new(&chain(40, |n| format!("[*a{n}, *a{n}, *a{n}]"))).error(), "grows beyond");
    assert_has(&Host::new(&chain(100, |n| format!("[*a{n}]"))).error(), "nest more than");
    assert_has(&Host::new(&format!("a: {}{}", "[".repeat(100), "]".repeat(100))).error(), "nest more than");
    assert_has(&Host::new(&format!("a:\n{}x", "- ".repeat(100_000))).error(), "nest");
    assert_has(&Host::new(&"--- {}\n".repeat(999)).error(), "more than 256 files and documents");
    assert_has(&Host::new(&"#".repeat(2 << 20)).error(), "larger than 1 MiB");
}
