//! The wildcards of git's conditional includes and of OpenSSH's patterns.

/// Matches a path as git does: only a whole `**` component crosses a slash.
pub fn matches_path(pattern: &str, path: &str) -> bool {
    let pattern: Vec<_> = pattern.split('/').collect();
    let path: Vec<_> = path.split('/').collect();
    let mut steps = Vec::new();
    for (index, &component) in pattern.iter().enumerate() {
        match component {
            // At the end it means what is inside a folder, and not the folder.
            "**" if index + 1 == pattern.len() => steps.extend([Step::One("*"), Step::Many]),
            "**" => steps.push(Step::Many),
            _ => steps.push(Step::One(component)),
        }
    }
    walk(&steps, &path, |pattern, name| matches_name(&git_steps(pattern), name))
}

/// Matches OpenSSH's comma-separated patterns, where one that starts with `!` vetoes the others.
pub fn matches_list(patterns: &str, text: &str) -> bool {
    let step = |c| match c {
        '*' => Step::Many,
        '?' => Step::One(Class::ANY),
        _ => Step::One(Class::only(c)),
    };
    let matches = |pattern: &str| matches_name(&pattern.chars().map(step).collect::<Vec<_>>(), text);
    let is_vetoed = patterns.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(matches);
    !is_vetoed && patterns.split(',').filter(|pattern| !pattern.starts_with('!')).any(matches)
}

enum Step<T> {
    One(T),
    Many,
}

struct Class {
    ranges: Vec<(char, char)>,
    is_negated: bool,
}

impl Class {
    const ANY: Self = Self { ranges: Vec::new(), is_negated: true };

    fn only(c: char) -> Self {
        Self { ranges: vec![(c, c)], is_negated: false }
    }

    /// Reads what follows a `[`. An unclosed class matches nothing.
    fn parse(chars: &mut std::str::Chars<'_>) -> Self {
        let is_negated = chars.as_str().starts_with(['!', '^']) && chars.next().is_some();
        let mut ranges = Vec::new();
        while let Some(first) = chars.next() {
            if first == ']' && !ranges.is_empty() {
                return Self { ranges, is_negated };
            }
            let is_range = chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]");
            ranges.push((first, if is_range { chars.nth(1).unwrap_or(first) } else { first }));
        }
        Self { ranges: Vec::new(), is_negated: false }
    }
}

fn git_steps(pattern: &str) -> Vec<Step<Class>> {
    let mut chars = pattern.chars();
    let mut steps = Vec::new();
    while let Some(c) = chars.next() {
        steps.push(match c {
            '*' => Step::Many,
            '?' => Step::One(Class::ANY),
            '[' => Step::One(Class::parse(&mut chars)),
            '\\' => Step::One(Class::only(chars.next().unwrap_or(c))),
            _ => Step::One(Class::only(c)),
        });
    }
    steps
}

fn matches_name(steps: &[Step<Class>], name: &str) -> bool {
    walk(steps, &name.chars().collect::<Vec<_>>(), |class, c| {
        class.ranges.iter().any(|(low, high)| (low..=high).contains(&c)) != class.is_negated
    })
}

/// Only ever returns to the latest [`Step::Many`], so no pattern takes more than quadratic time.
fn walk<P, T>(steps: &[Step<P>], items: &[T], fits: impl Fn(&P, &T) -> bool) -> bool {
    let (mut step, mut item, mut retry) = (0, 0, None);
    while item < items.len() {
        (step, item) = match (steps.get(step), retry) {
            (Some(Step::Many), _) => *retry.insert((step + 1, item)),
            (Some(Step::One(one)), _) if fits(one, &items[item]) => (step + 1, item + 1),
            (_, Some((step, item))) => *retry.insert((step, item + 1)),
            (_, None) => return false,
        };
    }
    steps[step..].iter().all(|step| matches!(step, Step::Many))
}
