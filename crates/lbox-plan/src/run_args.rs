//! Splits `runArgs` and `build.options` into flags, in each spelling that Docker takes and a few that people write.

use std::collections::VecDeque;

use crate::error::Error;

const MAX_ARGS: usize = 2048;

/// How one of Docker's commands takes its flags.
pub(crate) struct Syntax {
    property: &'static str,
    /// Flags that take no value. Any other takes one.
    switches: &'static str,
    long_name: fn(&str) -> &str,
}

pub(crate) const RUN: Syntax = Syntax {
    property: "runArgs",
    switches: "detach init interactive no-healthcheck oom-kill-disable privileged publish-all quiet \
        read-only replace rm sig-proxy tty use-api-socket",
    long_name: long_name_of_run,
};

pub(crate) const BUILD: Syntax = Syntax {
    property: "build.options",
    switches: "check compress force-rm layers load no-cache pull push quiet rm squash",
    long_name: long_name_of_build,
};

impl Syntax {
    fn is_switch(&self, name: &str) -> bool {
        self.switches.split(' ').any(|switch| switch == name)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Flag {
    /// The long name without its dashes, or an unknown letter.
    pub name: String,
    /// `true` for a switch that stands alone. Empty when there is none.
    pub value: String,
}

#[derive(Debug, Default)]
pub(crate) struct RunArgs {
    pub flags: Vec<Flag>,
    /// Words that belong to no flag.
    pub strays: Vec<String>,
}

pub(crate) fn parse(args: &[String], syntax: &Syntax) -> Result<RunArgs, Error> {
    let mut words: VecDeque<_> = args.iter().flat_map(|arg| separate(arg)).take(MAX_ARGS + 1).collect();
    let mut parsed = RunArgs::default();
    let too_many = Error::TooMany { what: syntax.property, limit: MAX_ARGS };
    if words.len() > MAX_ARGS {
        return Err(too_many);
    }
    while let Some(word) = words.pop_front() {
        if let Some(long) = word.strip_prefix("--").filter(|long| !long.is_empty()) {
            let (name, value) =
                long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
            parsed.flags.push(flag((syntax.long_name)(name), value, &mut words, syntax));
        } else if let Some(letters) =
            word.strip_prefix('-').filter(|letters| letters.starts_with(char::is_alphabetic))
        {
            short_flags(letters, &mut words, &mut parsed.flags, syntax);
        } else if !word.is_empty() {
            parsed.strays.push(word);
        }
        if parsed.flags.len() > MAX_ARGS {
            return Err(too_many);
        }
    }
    Ok(parsed)
}

/// Takes apart a flag and its value, or several flags, that were written as one string.
///
/// What follows `-e` or `--label` is one value whatever it looks like: `-e EDITOR=code --wait`.
fn separate(arg: &str) -> Vec<String> {
    let trimmed = arg.trim();
    let Some((first, rest)) = trimmed.split_once(char::is_whitespace).filter(|_| trimmed.starts_with('-'))
    else {
        return vec![if trimmed.starts_with('-') { trimmed } else { arg }.into()];
    };
    let is_free_text =
        ["-e", "--env=", "-l", "--label"].iter().any(|flag| first.starts_with(flag)) || first == "--env";
    match shlex::split(trimmed) {
        Some(words) if !is_free_text && words.iter().skip(1).any(|word| word.starts_with('-')) => words,
        _ if first.contains('=') || (!first.starts_with("--") && first.len() > 2) => {
            vec![arg.trim_start().into()]
        }
        Some(words) if words.len() == 2 && rest.trim_start().starts_with(['"', '\'']) => words,
        _ => vec![first.into(), rest.trim_start().into()],
    }
}

/// `-it`, `-eA=b`, `-e=A=b`, `-ite A=b`.
fn short_flags(letters: &str, words: &mut VecDeque<String>, flags: &mut Vec<Flag>, syntax: &Syntax) {
    for (at, letter) in letters.char_indices().take(MAX_ARGS + 1) {
        let (this, rest) = letters[at..].split_at(letter.len_utf8());
        let name = (syntax.long_name)(this);
        if syntax.is_switch(name) && !rest.starts_with('=') {
            flags.push(flag(name, None, words, syntax));
        } else {
            let value = (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest));
            return flags.push(flag(name, value, words, syntax));
        }
    }
}

fn flag(name: &str, attached: Option<&str>, words: &mut VecDeque<String>, syntax: &Syntax) -> Flag {
    let value = match attached {
        Some(value) => value.into(),
        None if syntax.is_switch(name) => "true".into(),
        // An unknown flag may be a switch, and must not swallow the flag after it.
        None => words.pop_front_if(|next| !looks_like_flag(next)).unwrap_or_default(),
    };
    Flag { name: name.into(), value }
}

fn looks_like_flag(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
}

fn long_name_of_build(name: &str) -> &str {
    match name {
        "f" => "file",
        "net" => "network",
        "q" => "quiet",
        "t" => "tag",
        _ => name,
    }
}

fn long_name_of_run(name: &str) -> &str {
    match name {
        "a" => "attach",
        "c" => "cpu-shares",
        "d" => "detach",
        "e" => "env",
        "h" => "hostname",
        "i" => "interactive",
        "l" => "label",
        "m" => "memory",
        "net" => "network",
        "p" => "publish",
        "P" => "publish-all",
        "q" => "quiet",
        "t" => "tty",
        "u" => "user",
        "v" => "volume",
        "w" => "workdir",
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn flags(args: &[&str]) -> Vec<String> {
        let parsed = parse(&args.iter().map(|&arg| arg.into()).collect::<Vec<_>>(), &RUN).unwrap();
        let flags = parsed.flags.iter().map(|flag| format!("{}:{}", flag.name, flag.value));
        flags.chain(parsed.strays).collect()
    }

    #[test]
    fn switches_and_neighbours_stay_apart() {
        let cases: [(&[&str], &[&str]); 8] = [
            (&["-itu", "dev"], &["interactive:true", "tty:true", "user:dev"]),
            (&["--privileged=false", "--net", "host"], &["privileged:false", "network:host"]),
            (&["--init --cap-add A --cap-add=B"], &["init:true", "cap-add:A", "cap-add:B"]),
            (&["-e EDITOR=code --wait"], &["env:EDITOR=code --wait"]),
            (&["-v '/my dir:/x'", "-v /my dir:/y"], &["volume:/my dir:/x", "volume:/my dir:/y"]),
            (&["--novel", "--read-only", "--other", "x"], &["novel:", "read-only:true", "other:x"]),
            (&["--pids-limit", "-1", ""], &["pids-limit:-1"]),
            (&["--rm", "image"], &["rm:true", "image"]),
        ];
        for (args, expected) in cases {
            assert_eq!(flags(args), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_spelling_gives_the_same_flag(value in "[A-Z]{1,4}=([a-z :=,/é-]{0,12}[a-z])?") {
            let joined = ["--env=", "--env ", "-e", "-e=", "-e "].map(|flag| format!("{flag}{value}"));
            let spellings = joined.iter().map(|one| vec![one.as_str()]).chain([vec!["-e", &value], vec!["--env", &value]]);
            for args in spellings {
                prop_assert_eq!(flags(&args), [format!("env:{value}")]);
            }
        }

        #[test]
        fn any_words_parse(args in prop::collection::vec("[-eité= '\"\\\\]{0,8}", 0..6)) {
            prop_assert!(parse(&args, &RUN).is_ok() && parse(&args, &BUILD).is_ok());
        }
    }
}
