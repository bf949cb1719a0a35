use std::path::Path;

use lbox_base::Result;
use lbox_compose::parse_env;

use crate::assert_has;

fn parse(text: &str) -> Result<Vec<(String, Option<String>)>> {
    parse_env(Path::new(".env"), text, |name| (name == "HOST").then(|| "h".into()))
}

#[test]
fn values() {
    for (text, expected) in [
        ("A=b c ", "b c"),
        ("  export A = b", "b"),
        ("A: b=c", "b=c"),
        ("A=", ""),
        ("# c\n\nA=b # c", "b"),
        ("# c\rB=b\rA=$B\r", "b"),
        ("A=b#c", "b#c"),
        ("A='b # c' # d", "b # c"),
        ("A=$HOST ${UNSET:-d} $$", "h d $"),
        ("B=b\nA=\"$B\"", "b"),
        (r"A='$HOST \n \''", r"$HOST \n '"),
        (r#"A="\t\n\"\\ \$HOST \q \0101""#, "\t\n\"\\ $HOST \\q A"),
        (r"A=C:\new", r"C:\new"),
        ("\u{feff}A=\"b\r\nc\"\r\n", "b\nc"),
    ] {
        assert_eq!(parse(text).expect(text).pop(), Some(("A".into(), Some(expected.into()))), "{text}");
    }
}

#[test]
fn a_name_alone_has_no_value() {
    assert_eq!(
        parse("HOST\r\nexported").expect("it parses"),
        [("HOST".into(), None), ("exported".into(), None)]
    );
}

#[test]
fn errors_name_the_line_and_keep_its_secret() {
    for (text, expected) in [
        ("A='1\n2'\nB=\"s3cret\n", ".env:3: the value of B has no closing quote"),
        ("A=1\ns3cret/+=", ".env:2: this line is not of the form"),
        ("A B=s3cret", ".env:1: this line is not of the form"),
        ("=s3cret", ".env:1: this line is not of the form"),
        ("A=s3cret${", ".env:1: in the value of A, a `${`"),
    ] {
        let report = parse(text).expect_err(text);
        assert_has(&report.message, expected);
        assert!(!format!("{report:?}").contains("s3cret"), "{report:?}");
    }
}

#[test]
fn a_value_cannot_double_for_ever() {
    assert_has(
        &parse(&format!("A=x\n{}", "A=$A$A\n".repeat(64))).expect_err("it is refused").message,
        "too large",
    );
}
