use lbox_recipe::{Action, Options, Source, Tree, expand};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{evaluate, last_copy, last_run, outcome, stage};

#[rustfmt::skip]
const STARTS: &[&str] = &[
    "FROM", "RUN", "RUN --mount=", "COPY", "ADD", "ENV", "ARG", "LABEL", "ONBUILD RUN", "EXPOSE", "VOLUME",
    "WORKDIR", "HEALTHCHECK", "CMD", "#", "E",
];
#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", " ", "a", "a=", "é", "\u{1b}", "\u{202e}", "\r", "\\", "`", "\"", "'", "$", "${a", "}", ":-", "#",
    "%", "/", "*", "<<E", "<<-", "[", "]", ",", "--from=", "0", " AS ", "dst=", "https://", ".git", "?",
];

fn noise() -> impl Strategy<Value = String> {
    let line = (select(STARTS), vec(select(PIECES), 0..7));
    let lines = vec(line.prop_map(|(start, pieces)| format!("{start} {}\n", pieces.concat())), 1..4);
    lines.prop_map(|lines| lines.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn noise_gives_a_recipe_or_a_printable_error(noise in noise()) {
        if let Err(error) = evaluate(&format!("FROM a\n{noise}"), &Options::default()) {
            prop_assert!(error.message.starts_with("dir/Dockerfile:"), "{error}");
            let shown = error.message + &error.hint.expect("a next step");
            prop_assert_eq!(&lbox_base::text::lines(&shown), &shown);
        }
    }

    #[test]
    fn line_endings_make_no_difference(noise in noise()) {
        let recipe = |text: &str| evaluate(text, &Options::default()).ok().map(|outcome| outcome.recipe);
        let text = format!("FROM a\n{noise}");
        prop_assert_eq!(recipe(&text), recipe(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    }

    #[test]
    fn a_line_can_be_continued_anywhere(cut in 1..34_usize) {
        let line = r#"ENV A="b c" D=${HOME:-e} F='g'\ h i=j"#;
        let (start, end) = line.split_at(cut);
        prop_assume!(!start.ends_with('\\'));
        prop_assert_eq!(stage(&format!("{start}\\\n # why\n\n{end}")).config, stage(line).config);
    }

    #[test]
    fn quoted_text_and_values_are_never_expanded(text in r#"[a$\{\}\\"' é]{0,12}"#) {
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
        prop_assert_eq!(&expand(&format!("\"{escaped}\""), &|_| None), &Ok(text.clone()));
        prop_assert_eq!(&expand("$A", &|_| Some(text.clone())), &Ok(text.clone()));
        let body = format!("{text}\n");
        let sources = last_copy(stage(&format!("COPY <<'E' /\n{body}E"))).sources;
        prop_assert_eq!(sources, [Source::Text { name: "E".into(), text: body }]);
    }

    #[test]
    fn the_json_form_keeps_every_argument(argv in vec(".{0,8}", 1..4)) {
        prop_assert_eq!(last_run(stage(&format!("RUN {}", serde_json::to_string(&argv)?))).argv, argv);
    }

    #[test]
    fn a_recipe_has_only_needed_stages_in_order(links in vec((0..8_usize, 0..8_usize), 1..8)) {
        let written = |(n, &(base, from)): (usize, &(usize, usize))| {
            let name = |other| if other < n { format!("s{other}") } else { "image".into() };
            format!("FROM {} AS s{n}\nCOPY --from={} a b\n", name(base), name(from))
        };
        let text: String = links.iter().enumerate().map(written).collect();
        let stages = outcome(&text, &Options::default()).recipe.stages;
        let mut is_needed = vec![false; stages.len() - 1];
        for (n, stage) in stages.iter().enumerate() {
            let Action::Copy(copy) = &stage.steps[0].action else { panic!("not a COPY") };
            for tree in stage.base.iter().chain([&copy.from]) {
                if let Tree::Stage(other) = *tree {
                    prop_assert!(other < n);
                    is_needed[other] = true;
                }
            }
        }
        prop_assert!(is_needed.into_iter().all(|is_needed| is_needed));
    }
}
