//! `--chmod`.

use lbox_base::{Report, Result};

const ALL: u32 = 0o7777;

#[derive(Debug, Default)]
pub struct ModeChange(Vec<Operation>);

#[derive(Debug)]
struct Operation {
    /// The bits of the classes that it is for.
    who: u32,
    sign: char,
    letters: String,
}

impl ModeChange {
    /// Octal, or symbolic as chmod takes it with no umask.
    pub fn parse(text: &str) -> Result<Self> {
        let operations =
            if text.starts_with(|first: char| first.is_ascii_digit()) { octal(text) } else { symbolic(text) };
        operations.map(Self).ok_or_else(|| {
            Report::new(format!("--chmod={text} is not a mode"))
                .or_hint("give an octal number up to 7777, or symbols as in `u=rwX,go=rX`")
        })
    }

    pub fn apply(&self, mode: u32, is_folder: bool) -> u32 {
        self.0.iter().fold(mode & ALL, |mode, Operation { who, sign, letters }| {
            let bits = letters.chars().map(|letter| match letter {
                'r' => 0o444,
                'w' => 0o222,
                'x' => 0o111,
                'X' if is_folder || mode & 0o111 != 0 => 0o111,
                's' => 0o6000,
                't' => 0o1000,
                'u' => (mode >> 6 & 7) * 0o111,
                'g' => (mode >> 3 & 7) * 0o111,
                'o' => (mode & 7) * 0o111,
                _ => 0,
            });
            let bits = bits.fold(0, |all, bits| all | bits) & who;
            match sign {
                '+' => mode | bits,
                '-' => mode & !bits,
                _ => mode & !who | bits,
            }
        })
    }
}

fn octal(text: &str) -> Option<Vec<Operation>> {
    let mode = u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= ALL)?;
    let clear = Operation { who: ALL, sign: '=', letters: String::new() };
    Some(vec![clear, Operation { who: mode, sign: '+', letters: "rwxst".into() }])
}

fn symbolic(text: &str) -> Option<Vec<Operation>> {
    const SIGNS: [char; 3] = ['+', '-', '='];
    let mut operations = Vec::new();
    for clause in text.split(',') {
        let (classes, actions) = clause.split_at(clause.find(SIGNS)?);
        let class = |letter| [0o4700, 0o2070, 0o1007, ALL].get("ugoa".find(letter)?).copied();
        let who = classes.chars().try_fold(0, |who, letter: char| Some(who | class(letter)?))?;
        let who = if who == 0 { ALL } else { who };
        for (sign, letters) in actions.matches(SIGNS).flat_map(str::chars).zip(actions.split(SIGNS).skip(1)) {
            if !matches!(letters, "u" | "g" | "o") && !letters.chars().all(|letter| "rwxXst".contains(letter))
            {
                return None;
            }
            operations.push(Operation { who, sign, letters: letters.into() });
        }
    }
    Some(operations)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_change_as_chmod_changes_them() {
        for (text, before, file, folder) in [
            ("640", 0o4755, 0o640, 0o640),
            ("07751", 0, 0o7751, 0o7751),
            ("0", 0o777, 0, 0),
            ("+x", 0o644, 0o755, 0o755),
            ("u=rwX,go=rX", 0o600, 0o644, 0o755),
            ("u=rwX,go=rX", 0o700, 0o755, 0o755),
            ("g=u,o=", 0o604, 0o660, 0o660),
            ("a-w+x", 0o666, 0o555, 0o555),
            ("u+s,+t,o+s", 0o755, 0o5755, 0o5755),
        ] {
            let change = ModeChange::parse(text).unwrap();
            assert_eq!((change.apply(before, false), change.apply(before, true)), (file, folder), "{text}");
        }
        for text in ["", "8", "17777", "rwx", "u+q", "z+x", "u+x,", "u=gx", "é=é"] {
            assert!(ModeChange::parse(text).is_err(), "{text}");
        }
    }
}
