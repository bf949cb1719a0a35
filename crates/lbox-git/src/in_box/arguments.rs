//! The command line of `ssh-keygen -Y`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::error::Error;

type Options = Vec<(char, OsString)>;

#[derive(Debug)]
pub struct Arguments {
    options: Options,
    pub files: Vec<OsString>,
}

impl Arguments {
    /// `None` if there is an option that only `ssh-keygen` knows.
    pub fn parse(args: &[OsString]) -> Option<Self> {
        let (options, files) = getopt(args, "YnfsIrO")?;
        options.iter().all(|(letter, _)| "YnfsIrOUqv".contains(*letter)).then_some(Self { options, files })
    }

    pub fn get(&self, letter: char) -> Option<&OsStr> {
        self.options.iter().rfind(|option| option.0 == letter).map(|(_, value)| value.as_os_str())
    }

    pub fn has(&self, letter: char) -> bool {
        self.get(letter).is_some()
    }

    pub fn set(&mut self, letter: char, value: impl Into<OsString>) {
        self.options.retain(|option| option.0 != letter);
        self.options.push((letter, value.into()));
    }

    pub fn path(&self, option: &'static str) -> Result<&Path, Error> {
        let value = option.chars().last().and_then(|letter| self.get(letter));
        value.filter(|value| !value.is_empty()).map(Path::new).ok_or(Error::BadOption(option))
    }

    pub fn text(&self, option: &'static str) -> Result<&str, Error> {
        self.path(option)?.to_str().ok_or(Error::BadOption(option))
    }

    /// The value of `-O name=value`. Any other `-O` is an error.
    pub fn only_setting(&self, name: &str) -> Result<Option<&str>, Error> {
        let mut found = None;
        for (_, setting) in self.options.iter().filter(|option| option.0 == 'O') {
            let setting = setting.to_str().and_then(|setting| setting.split_once('='));
            let known = setting.filter(|(given, _)| given.eq_ignore_ascii_case(name));
            found = Some(known.ok_or(Error::needs_keygen("this `-O` option"))?.1);
        }
        Ok(found)
    }

    pub fn to_vec(&self) -> Vec<OsString> {
        let mut args = Vec::new();
        for (letter, value) in &self.options {
            args.push(format!("-{letter}").into());
            args.extend((!"Uqv".contains(*letter)).then(|| value.clone()));
        }
        args.push("--".into());
        args.extend(self.files.iter().cloned());
        args
    }
}

/// Splits options from operands. An option that takes no value gets an empty one.
pub fn getopt(args: &[OsString], with_value: &str) -> Option<(Options, Vec<OsString>)> {
    let (mut options, mut operands) = (Vec::new(), Vec::new());
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let mut letters = match arg.as_bytes() {
            b"--" => break,
            [b'-', letters @ ..] if !letters.is_empty() => letters,
            // Git passes an empty argument where it has no time to verify at.
            [] => continue,
            _ => {
                operands.push(arg.clone());
                break;
            }
        };
        while let [letter, rest @ ..] = letters {
            let letter = char::from(*letter);
            let value;
            (value, letters) = match (with_value.contains(letter), rest) {
                (false, _) => (OsString::new(), rest),
                (true, []) => (args.next()?.clone(), rest),
                (true, _) => (OsStr::from_bytes(rest).into(), &[][..]),
            };
            options.push((letter, value));
        }
    }
    operands.extend(args.cloned());
    Some((options, operands))
}
