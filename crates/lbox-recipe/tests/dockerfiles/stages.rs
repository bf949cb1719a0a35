use lbox_recipe::{MAX_CHAIN, NamedContext, Options, Tree};

use crate::{evaluate, last_copy, last_run, outcome, result, with_args};

const STAGES: &str = "FROM a AS One\nFROM --platform=windows/amd64 unused AS two\nFROM b\nFROM ONE AS four\n\
                      COPY --from=2 x x\nRUN --mount=from=c,dst=/c --mount=from=a,dst=/a true";

#[test]
fn only_what_the_target_needs_is_evaluated() {
    let all = outcome(STAGES, &Options::default());
    assert_eq!(all.asked, ["a", "b", "c"]);
    let names: Vec<_> = all.recipe.stages.iter().map(|stage| stage.name.as_deref()).collect();
    assert_eq!(names, [Some("one"), None, Some("four")]);
    assert_eq!(all.recipe.stages[2].base, Some(Tree::Stage(0)));
    assert_eq!(outcome(STAGES, &Options { target: Some("oNe".into()), ..Options::default() }).asked, ["a"]);
}

#[test]
fn the_longest_chain_fits_the_stack() {
    let link = |n| format!("FROM scratch\nRUN --mount=from={n},dst=/m true\n");
    let text = "FROM a\n".to_owned() + &(0..MAX_CHAIN - 1).map(link).collect::<String>();
    assert_eq!(outcome(&text, &Options::default()).recipe.stages.len(), MAX_CHAIN);
    let error = evaluate(&(text + &link(MAX_CHAIN - 1)), &Options::default()).err().expect("an error");
    assert!(error.message.contains("in a row"), "{error}");
}

#[test]
fn a_named_context_replaces_a_stage_or_an_image() {
    let contexts = [
        ("one".into(), NamedContext::Image("d".into())),
        ("docker.io/library/b:latest".into(), NamedContext::Image("e".into())),
        ("c".into(), NamedContext::Folder),
    ];
    let options = Options { contexts: contexts.into(), ..Options::default() };
    assert_eq!(outcome(STAGES, &options).asked, ["d", "e", "a"]);
    for text in ["FROM a\nCOPY --from=c x x", "FROM c"] {
        assert_eq!(last_copy(result(text, &options)).from, Tree::Context("c".into()));
    }
}

#[test]
fn triggers_run_once_in_the_next_stage() {
    let child = result("FROM onbuild\nENV A=2", &Options::default());
    assert_eq!((&*child.steps[0].origin.text, child.config.on_build.len()), ("ONBUILD RUN echo $A", 0));
    assert_eq!(last_run(child).env["A"], "1");

    let text = "FROM a AS tools\nFROM b AS one\nONBUILD COPY --from=tools x x\nONBUILD RUN <<E\nx\nE\n\
                FROM one AS two\nFROM two";
    let stages = outcome(text, &Options::default()).recipe.stages;
    assert_eq!(stages.iter().map(|stage| stage.steps.len()).collect::<Vec<_>>(), [0, 0, 2, 0]);
    assert_eq!(stages[0].config.on_build, ["COPY --from=tools x x", "RUN <<E\nx\nE"]);
    assert_eq!(last_run(stages[2].clone()).argv[2], "x\n");
}

#[test]
fn an_argument_is_seen_below_its_declaration_and_in_stages_built_on_it() {
    for (text, given, seen) in [
        ("ARG A=1\nFROM a", None, None),
        ("FROM a", Some("2"), None),
        ("FROM a\nARG A", None, None),
        ("ARG B=1\nARG A=$B$B\nFROM a\nARG A", None, Some("11")),
        ("ARG A=1\nFROM a\nARG A=3", None, Some("3")),
        ("FROM a\nARG B A=1", Some("$2"), Some("$2")),
        ("FROM a\nARG A\nENV A=env", Some("2"), Some("env")),
        ("FROM a AS one\nARG A=1\nFROM one", None, Some("1")),
        ("FROM a AS one\nARG A=1\nFROM a", None, None),
        ("ARG A=$TARGETOS-$TARGETSTAGE\nFROM --platform=$BUILDPLATFORM a AS b\nARG A", None, Some("linux-b")),
    ] {
        let options = with_args(given.map(|value| ("A", value)).as_slice());
        let run = last_run(result(&format!("{text}\nRUN true"), &options));
        assert_eq!(run.env.get("A").map(String::as_str), seen, "{text}");
    }
    assert_eq!(outcome("ARG V=1\nFROM a:$V", &with_args(&[("V", "2")])).asked, ["a:2"]);
}

#[test]
fn proxies_stay_out_of_the_key_until_declared() {
    let options = with_args(&[("http_proxy", "p")]);
    let run = last_run(result("FROM a\nRUN true", &options));
    assert_eq!(run.unkeyed_env.keys().collect::<Vec<_>>(), ["HTTP_PROXY", "http_proxy"]);
    assert!(!run.env.contains_key("http_proxy"));
    assert_eq!(last_run(result("FROM a\nARG http_proxy\nRUN true", &options)).env["http_proxy"], "p");
}

#[test]
fn given_labels_win() {
    let options = Options { labels: [("a".into(), "given".into())].into(), ..Options::default() };
    assert_eq!(result("FROM a\nLABEL a=written", &options).config.labels["a"], "given");
}

#[test]
fn what_has_no_effect_is_warned_of() {
    let options = with_args(&[("A", ""), ("B", ""), ("NO_PROXY", ""), ("BUILDKIT_INLINE_CACHE", "1")]);
    assert_eq!(
        outcome("# syntax=other/language\nFROM a\nARG A\nFROM b", &options).warnings,
        [
            "the build argument `B` has no effect: no `ARG` declares it",
            "dir/Dockerfile: the syntax `other/language` is ignored: lbox reads Docker's own"
        ]
    );
    assert!(outcome("# syntax=docker/dockerfile:1\nFROM a", &Options::default()).warnings.is_empty());
}
