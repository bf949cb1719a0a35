use lbox_recipe::expand;

#[test]
fn words_expand_as_in_docker() {
    let variables = |name: &str| match name {
        "S" => Some("foobarbaz".to_owned()),
        "P" => Some("a/b*/c".to_owned()),
        "E" => Some(String::new()),
        _ => None,
    };
    for (word, expanded) in [
        ("$S.${S}_$S_", "foobarbaz.foobarbaz_"),
        (r#"'$S' "$S \$S \n" \$S"#, r"$S foobarbaz $S \n $S"),
        ("$ a$ $1a $$", "$ a$ a "),
        ("${U:-d} ${E:-d} ${U-d} [${E-d}] ${S:-d}", "d d d [] foobarbaz"),
        ("[${U:+d}] [${E:+d}] [${U+d}] ${E+d} ${S:+d}", "[] [] [] d d"),
        ("${S:?no}${E?no}", "foobarbaz"),
        ("${U:-${E:-'}'}}", "}"),
        ("${S#f*b} ${S##f*b} ${S%b*} ${S%%b*} ${S#x}", "arbaz az foobar foo foobarbaz"),
        ("${S/ba/fo} ${S//ba/fo} ${S/b?r} ${S//o/$E}", "fooforbaz fooforfoz foobaz fbarbaz"),
        (r"${P//\//-} ${P/\*/+} ${P##*/} ${P%.*}", "a-b*-c a/b+/c c a/b*/c"),
    ] {
        assert_eq!(expand(word, &variables).as_deref(), Ok(expanded), "{word}");
    }
}
