use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::context::ignore::parse;
use crate::context::pattern::Patterns;

fn hides(file: &str, path: &str) -> bool {
    parse(file).unwrap().at(path.as_ref()).matches()
}

#[test]
fn an_ignore_file_means_what_it_means_to_docker() {
    for (file, hidden, shown) in [
        ("log", "log log/a", "a/log logs"),
        ("/a/b/\n./c//d/../e", "a/b a/b/c c/e", "a c/d"),
        ("*.md", "a.md .md a.md/b", "a/b.md a.mdx"),
        ("*/temp*", "a/temp a/temporary/b", "temp a/b/temp"),
        ("temp?", "tempa tempé", "temp tempab temp/a"),
        ("**/*.go", "a.go a/b/c.go", "a.goo"),
        ("**/a", "a b/a b/c/a/d", "ba b/ca"),
        ("**.log", "a.log a/b.log", "a.logs"),
        ("a/**", "a/b a/b/c", "a ab"),
        ("a/**/b", "a/b a/x/y/b", "a/xb b"),
        ("a**", "a ab a/b", "ba"),
        ("**", "a .a/b", ""),
        ("[a-c]x\n[^a-z]\n[[]id]", "bx 1 [id]", "dx q i"),
        ("a\\*\n\\!b\n{c,d}\ne+(f)", "a* !b {c,d} e+(f)", "ab b c eef"),
        ("*.md\n!README*.md\nREADME-secret.md", "a.md README-secret.md", "README.md"),
        ("*.md\nREADME-secret.md\n!README*.md", "a.md", "README-secret.md"),
        ("*\n! /a/b", "a a/c b", "a/b a/b/c"),
        ("!a/b\na", "a/b", "b"),
        ("\u{feff}a\r\n#b\r\n\r\n  c  \r\n #d", "a c #d", "b #b"),
        (".\n/\n../a", "", "a .a"),
    ] {
        for path in hidden.split_whitespace() {
            assert!(hides(file, path), "{file:?} shows {path}");
        }
        for path in shown.split_whitespace() {
            assert!(!hides(file, path), "{file:?} hides {path}");
        }
    }
}

#[test]
fn a_broken_pattern_is_named() {
    for pattern in ["!", "[", "a[b", "[]", "[a-]", "a\\"] {
        assert!(parse(pattern).unwrap_err().message.contains(&format!("{pattern:?}")));
    }
}

#[test]
fn only_an_exception_that_could_apply_opens_a_hidden_folder() {
    for (file, is_settled) in
        [("a", true), ("a\n!b/c", true), ("!a/b\na", true), ("a\n!a/b", false), ("a\n!**/b", false)]
    {
        assert_eq!(parse(file).unwrap().at("a".as_ref()).is_settled(), is_settled, "{file:?}");
    }
}

#[test]
fn no_pattern_backtracks() {
    assert!(!hides(&format!("{}b", "**/*a".repeat(40)), &"aaaa/".repeat(60)));
}

/// The rules as Docker's manual states them, with no care for speed.
fn model(patterns: &[String], path: &str) -> bool {
    fn name(pattern: &[u8], text: &[u8]) -> bool {
        match pattern {
            [] => text.is_empty(),
            [b'*', rest @ ..] => (0..=text.len()).any(|skipped| name(rest, &text[skipped..])),
            [first, rest @ ..] => {
                text.first().is_some_and(|own| [*own, b'?'].contains(first)) && name(rest, &text[1..])
            }
        }
    }
    fn starts(pattern: &[&str], path: &[&str]) -> bool {
        match pattern {
            [] => true,
            ["**"] => !path.is_empty(),
            ["**", rest @ ..] => (0..path.len()).any(|skipped| starts(rest, &path[skipped..])),
            [first, rest @ ..] => {
                path.first().is_some_and(|own| name(first.as_bytes(), own.as_bytes()))
                    && starts(rest, &path[1..])
            }
        }
    }
    let path: Vec<_> = path.split('/').collect();
    let applies =
        |text: &&String| starts(&text.trim_start_matches('!').split('/').collect::<Vec<_>>(), &path);
    patterns.iter().rfind(applies).is_some_and(|text| !text.starts_with('!'))
}

const PATTERN: &str = r"!?((\*\*|\*|\*?[ab?]\*?[ab]?)/){0,2}(\*\*|\*|\*?[ab?]\*?[ab]?)";
const PATH: &str = "[ab]{1,2}(/[ab]{1,2}){0,2}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn patterns_agree_with_the_manual(texts in prop::collection::vec(PATTERN, 0..4), path in PATH, below in PATH) {
        let patterns = Patterns::new(&texts).unwrap();
        let cursor = patterns.at(path.as_ref());
        prop_assert_eq!(cursor.matches(), model(&texts, &path));
        if cursor.is_settled() {
            prop_assert_eq!(cursor.matches(), model(&texts, &format!("{path}/{below}")));
        }
    }

    #[test]
    fn no_text_panics_or_hides_the_top(text in r"[-a!*?/.^é#\[\]\\ \r\n]{0,16}", path in PATH) {
        if let Ok(patterns) = parse(&text) {
            prop_assert!(!patterns.at(Path::new("")).matches());
            let cursor = patterns.at(path.as_ref());
            prop_assert!(!cursor.is_settled() || cursor.child("a".as_ref()).matches() == cursor.matches());
        }
    }
}

#[test]
fn a_glob_keeps_the_blank_that_it_starts_with() {
    for name in [" a", "\ta", "\u{3000}a"] {
        let glob = Patterns::glob(name).unwrap();
        assert!(glob.at(Path::new(name)).matches() && !glob.at(Path::new("a")).matches(), "{name:?}");
    }
}
