//! OpenSSH's patterns: `*`, `?`, and lists in which `!` excludes.

pub(crate) fn is_literal(pattern: &str) -> bool {
    !pattern.is_empty() && !pattern.contains(['*', '?', '!'])
}

/// Whether one pattern of a comma-separated list matches, and no excluding one does.
pub(crate) fn list_matches(list: &str, text: &str) -> bool {
    let mut excluded = list.split(',').filter_map(|pattern| pattern.strip_prefix('!'));
    !excluded.any(|pattern| matches(pattern, text))
        && list.split(',').any(|pattern| !pattern.starts_with('!') && matches(pattern, text))
}

pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.as_bytes(), text.as_bytes());
    // Only the latest star ever needs to take more, which keeps the time quadratic at worst.
    let mut after_star: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, text, after_star) {
            ([], [], _) => return true,
            ([b'*', rest @ ..], _, _) => (pattern, after_star) = (rest, Some((rest, text))),
            ([wanted, more @ ..], [found, rest @ ..], _) if wanted == found || *wanted == b'?' => {
                (pattern, text) = (more, rest);
            }
            (_, _, Some((resume, [_, rest @ ..]))) => {
                (pattern, text, after_star) = (resume, rest, Some((resume, rest)));
            }
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::list_matches;

    #[test]
    fn lists_match_as_in_openssh() {
        for (list, text, expected) in [
            ("*", "", true),
            ("a*b*c", "abbbcbc", true),
            ("a*b", "abc", false),
            ("h?st,other", "host", true),
            ("h?st", "hst", false),
            ("*.test,!bad.test", "bad.test", false),
            ("!bad.test", "good.test", false),
            ("!a", "!a", false),
            ("[*.test]:22??", "[a.test]:2222", true),
        ] {
            assert_eq!(list_matches(list, text), expected, "{list} {text}");
        }
    }
}
