use lbox_recipe::{Remote, Source};

use crate::{last_copy, stage};

#[test]
fn a_destination_is_absolute_and_stays_a_folder() {
    for (written, destination) in [
        (".", "/srv/"),
        ("b", "/srv/b"),
        ("b/", "/srv/b/"),
        ("/b/.", "/b/"),
        ("../..", "/"),
        ("$HOME", "/home/app"),
    ] {
        assert_eq!(last_copy(stage(&format!("COPY a {written}"))).destination, destination, "{written}");
    }
}

#[test]
fn flags_are_expanded() {
    let copy = last_copy(stage(
        "ARG U=me\nCOPY --chown=$U:\"$U\" --chmod=u+x,go= --link --parents=false \
         --exclude=*.a --exclude=b a /",
    ));
    assert_eq!((copy.owner.as_deref(), copy.mode.as_deref()), (Some("me:me"), Some("u+x,go=")));
    assert_eq!((copy.link, copy.parents), (true, false));
    assert_eq!(copy.exclude, ["*.a", "b"]);
}

#[test]
fn sources_are_paths_heredocs_urls_or_repositories() {
    let path = |pattern: &str, unpack| Source::Path { pattern: pattern.into(), unpack };
    let text = |name: &str, text: &str| Source::Text { name: name.into(), text: text.into() };
    let url = |url: &str, unpack| Source::Remote(Remote::Url { url: url.into(), checksum: None, unpack });
    let git = |url: &str, reference: &str, keep_git_dir| {
        let (reference, folder) = (Some(reference.into()), Some("d".into()));
        Source::Remote(Remote::Git { url: url.into(), reference, folder, checksum: None, keep_git_dir })
    };
    for (body, sources) in [
        (r#"COPY ["a b", "$HOME/*", "/"]"#, vec![path("a b", false), path("/home/app/*", false)]),
        ("ADD a.tar b.git /", vec![path("a.tar", true), path("b.git", true)]),
        ("ADD --unpack=false a.tar /", vec![path("a.tar", false)]),
        (
            "COPY <<A c <<-'B' /\n'$HOME' \\$x\nA\n\t$HOME\nB",
            vec![text("A", "'/home/app' $x\n"), path("c", false), text("B", "$HOME\n")],
        ),
        ("ADD https://a.test/b.tar?c /", vec![url("https://a.test/b.tar?c", false)]),
        ("ADD --unpack http://a.test/b /", vec![url("http://a.test/b", true)]),
        ("ADD --keep-git-dir git@a.test:b#v1:d /", vec![git("git@a.test:b", "v1", true)]),
        (
            "ADD https://a.test/b.git?tag=v1&subdir=d /",
            vec![git("https://a.test/b.git", "refs/tags/v1", false)],
        ),
        (
            "ADD git://a.test/b?branch=refs/heads/c&subdir=d /",
            vec![git("git://a.test/b", "refs/heads/c", false)],
        ),
    ] {
        assert_eq!(last_copy(stage(body)).sources, sources, "{body}");
    }
}
