use lbox_base::Report;
use lbox_recipe::{MAX_BYTES, MAX_STAGES, Options};

use crate::evaluate;

fn error(text: &str) -> Report {
    evaluate(text, &Options::default()).err().unwrap_or_else(|| panic!("accepted: {text}"))
}

#[test]
fn an_error_points_at_the_word_even_on_a_continued_line() {
    let error = error("FROM a\nCOPY --link \\\n  --chwon=1 a b");
    assert_eq!(
        error.message,
        "dir/Dockerfile:3:3: unknown COPY flag `--chwon`\n 3 |   --chwon=1 a b\n   |   ^"
    );
    assert_eq!(error.hint.as_deref(), Some("did you mean `--chown`?"));
}

#[test]
fn a_bad_instruction_gets_its_line_a_cause_and_a_next_step() {
    for (body, cause, next_step) in [
        ("RNU a", "unknown instruction `RNU`", "`RUN`?"),
        ("  && make", "unknown instruction `&&`", "end that line"),
        ("RUN", "no arguments", "add them"),
        ("RUN [1]", "only strings", "double quotes"),
        ("RUN <<EOF\na\nEOF ", "never ends", "no spaces"),
        ("RUN --network=nnoe a", "unknown network", "`none`?"),
        ("RUN --device=gpu a", "not supported", "lifecycle"),
        ("RUN --mount=type=cahce,dst=/a a", "unknown type", "`cache`?"),
        ("RUN --mount=taget=/a a", "unknown mount option", "`target`?"),
        ("RUN --mount=type=cache a", "no target", "target="),
        ("RUN --mount=dst=/a/.. a", "root folder", "another"),
        ("RUN --mount=type=secret a", "no id", "id="),
        ("RUN --mount=type=cache,dst=/a,uid=me a", "not a uid", "number"),
        ("RUN --mount=dst=/a,sharing=locked a", "`sharing` is not for a bind mount", "`type`"),
        ("RUN --mount=type=tmpfs,dst=/a,uid=1 a", "`uid` is not for a tmpfs mount", "remove"),
        ("ENV A", "wrong arguments", "NAME=value"),
        ("ENV A=b c", "`c` is not", "quote"),
        ("ENV A=\"b", "never closed", "missing"),
        ("ENV A=${B", "never closed", "missing `}`"),
        ("ENV A=${B:1}", "no modifier", "`:-`"),
        ("ENV A ${B:?say who}", "`B` needs a value: say who", "build.args"),
        ("COPY a", "wrong arguments", "DESTINATION"),
        ("COPY a <<E\nE", "cannot be the destination", "<<EOF"),
        ("COPY --chown a b", "needs a value", "--chown="),
        ("COPY --link --link a b", "twice", "remove"),
        ("COPY --chmod=999 a b", "not a mode", "755"),
        ("COPY https://a.test/b c", "cannot download", "ADD"),
        ("COPY --from=later a b", "not a stage above", "before"),
        ("COPY --from=0 a b", "not a stage above", "before"),
        ("COPY --from=buidler a b", "no such image", "the stage `builder`?"),
        ("ADD --checksum=sha256:1 https://a.test/b c", "not a checksum", "64"),
        ("ADD --checksum=1 a b", "a URL", "ADD"),
        ("ADD --checksum=aa https://a.test/b.git?commit=bb c", "`bb` contradicts `aa`", "remove"),
        ("ADD https://a.test/b.git?tag=a&branch=b c", "contradicts", "remove"),
        ("ADD https://a.test/b.git?commit=$A c", "no value", "give it"),
        ("SHELL bash -c", "wrong arguments", "[\"/bin/bash\""),
        ("EXPOSE 70000", "not a port", "80"),
        ("VOLUME $A", "empty", "value"),
        ("STOPSIGNAL SIGNO", "not a signal", "SIGTERM"),
        ("HEALTHCHECK curl", "wrong arguments", "CMD"),
        ("HEALTHCHECK --timeout=3 CMD a", "not a duration", "30s"),
        ("ONBUILD ONBUILD RUN a", "cannot follow", "remove"),
        ("FROM a AS 1st", "not a name", "letter"),
        ("FROM a # why", "wrong arguments", "AS NAME"),
    ] {
        let error = error(&format!("FROM a AS builder\n{body}\nFROM builder AS later"));
        assert!(error.message.starts_with("dir/Dockerfile:2:"), "{body}: {error}");
        assert_eq!(error.message.matches("dir/Dockerfile").count(), 1, "{body}: {error}");
        assert!(error.message.contains(cause), "{body}: {error}");
        assert!(error.hint.as_ref().is_some_and(|hint| hint.contains(next_step)), "{body}: {error:?}");
    }
}

#[test]
fn a_bad_file_is_refused() {
    for (text, cause) in [
        ("# nothing", "there is no `FROM`"),
        ("ENV A=1\nFROM a", ":1:1: `ENV` comes before"),
        ("# escape=x\nFROM a", "not an escape character"),
        ("# syntax=a\n# syntax=b\nFROM a", ":2:3: the directive `syntax` is given twice"),
        ("FROM a:$V", "comes out as `a:`"),
        ("FROM --platform=linux/mips a", ":1:17: cannot build for `linux/mips`"),
    ] {
        assert!(error(text).message.contains(cause), "{text}: {}", error(text));
    }
}

#[test]
fn bad_options_are_refused() {
    let error = |options| evaluate("FROM a AS builder", &options).err().expect("an error");
    let target = error(Options { target: Some("bulder".into()), ..Options::default() });
    assert_eq!(target.hint.as_deref(), Some("did you mean `builder`?"));
    let platform = error(Options { platform: Some("linux/mips".into()), ..Options::default() });
    assert!(platform.message.starts_with("cannot build for `linux/mips`"));
}

#[test]
fn size_and_growth_are_bounded() {
    let long = "x".repeat(100_000);
    for (body, cause) in [
        ("#".repeat(MAX_BYTES), "larger than"),
        ("FROM a\n".repeat(MAX_STAGES), "stages"),
        ("ENV A=x\n".to_owned() + &"ENV A=$A$A\n".repeat(64), "variables add"),
        (format!("ENV A={long}\nENV B=${{A//x/$A}}"), "variables add"),
        (format!("ENV A={long}\n{}", "RUN a\n".repeat(400)), "variables add"),
        ("EXPOSE 1-65535\n".repeat(100), "variables add"),
        (format!("ENV A={}", "${A:-".repeat(10_000)), "nested"),
    ] {
        assert!(error(&format!("FROM a\n{body}")).message.contains(cause), "{cause}");
    }
}

#[test]
fn a_long_word_cannot_be_repeated_without_bound() {
    let long = "a".repeat(100_000);
    for (body, expected) in [
        (format!("WORKDIR /{long}\nRUN{} a", " --mount=dst=a".repeat(1000)), "more than the limit"),
        (format!("SHELL [\"{long}\"]\n{}", "CMD a\n".repeat(1000)), "more than the limit"),
        // The last source would be refused too, if it were reached.
        (format!("ADD --checksum={long} git://a git://a?b /"), "exactly one source"),
        ("HEALTHCHECK --interval=18446744073709551615s1000ms CMD a".into(), "not a duration"),
    ] {
        let report = crate::evaluate(&format!("FROM app\n{body}"), &Default::default()).err().unwrap();
        assert!(report.message.contains(expected), "{report}");
    }
    // A flag is expanded once, and not for each source.
    let body = format!("ARG A={long}\nADD --unpack=${{A:+true}} {} /", "a ".repeat(1000));
    assert_eq!(crate::last_copy(crate::stage(&body)).sources.len(), 1000);
}
