//! The objects that git signs.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Object {
    Commit {
        subject: String,
        author: String,
    },
    Tag {
        name: String,
        subject: String,
        tagger: String,
    },
    /// The certificate of `git push --signed`.
    Push {
        remote: String,
        refs: Vec<String>,
    },
}

impl Object {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(bytes);
        let (headers, body) = text.split_once("\n\n").unwrap_or((&text, ""));
        let header = |name| only_header(headers, name);
        match headers.split_once(' ')?.0 {
            "tree" => Some(Self::Commit { subject: subject(body), author: person(header("author ")?)? }),
            "object" => {
                let (name, tagger) = (header("tag ")?.into(), person(header("tagger ")?)?);
                Some(Self::Tag { name, subject: subject(body), tagger })
            }
            "certificate" => {
                let refs = body.lines().map(|line| line.splitn(3, ' ').nth(2).map(String::from));
                Some(Self::Push { remote: header("pushee ")?.into(), refs: refs.collect::<Option<_>>()? })
            }
            _ => None,
        }
    }
}

/// Programs disagree on which of two headers counts, so an object that repeats one is not understood.
fn only_header<'a>(headers: &'a str, name: &str) -> Option<&'a str> {
    let mut values = headers.split('\n').filter_map(|line| line.strip_prefix(name));
    values.next().filter(|_| values.next().is_none())
}

/// Leaves out the date after `Name <address>`.
fn person(header: &str) -> Option<String> {
    header.rfind('>').map(|end| header[..=end].into())
}

/// As git has it: the first paragraph, on one line.
fn subject(message: &str) -> String {
    let lines = message.lines().map(str::trim).skip_while(|line| line.is_empty());
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}
