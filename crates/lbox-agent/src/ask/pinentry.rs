//! Asks through GnuPG's pinentry, which speaks the Assuan protocol.

use std::process::{Command, Stdio};

use zeroize::Zeroizing;

use super::dialog::{Running, lasting_words, other_words, typed_answer};
use super::{Answer, Denied, MINUTES, Question, Secret, Wants, Watch};

/// Assuan's lines hold 1000 bytes, the command included.
const MAX_ARGUMENT: usize = 980;
/// The low half of a libgpg-error number.
const TIMEOUT: u32 = 62;
const CANCELLED: u32 = 99;
const NOT_CONFIRMED: u32 = 114;

enum Reply {
    Ok(Zeroizing<String>),
    /// The third button, but also what some pinentries say when they fail. It must never approve.
    NotOk,
    Cancelled,
}

pub(super) fn ask(mut command: Command, question: &Question, watch: Watch<'_>) -> Result<Answer, Denied> {
    let mut pinentry = Pinentry(Running::start(command.stdin(Stdio::piped()), watch)?);
    pinentry.reply()?;
    let flavor = pinentry.flavor()?;
    if flavor.contains("curses") || flavor.contains("tty") {
        return Err(Denied::NobodyToAsk);
    }
    pinentry.set("SETTITLE", "lbox")?;
    pinentry.set("SETCANCEL", "Deny")?;
    let text = question.for_dialog();
    let has_buttons = flavor.starts_with("gtk") || flavor.starts_with("qt");
    match &question.wants {
        Wants::Passphrase => {
            let typed = pinentry.read(&text, "Passphrase:")?;
            Ok(typed.map_or(Answer::Deny, |passphrase| Answer::Passphrase(Secret(passphrase))))
        }
        Wants::Approval { timed } if has_buttons => pinentry.buttons(&text, timed.as_deref()),
        Wants::Decision if has_buttons => pinentry.pages(&text),
        // GNOME's has two buttons and Enter presses OK, so there OK alone must not be enough.
        Wants::Approval { timed } => {
            let text = format!("{text}\n\nType \"yes\" to allow it once.\n{}", other_words(timed.as_deref()));
            Ok(pinentry.read(&text, "Answer:")?.map_or(Answer::Deny, |word| typed_answer(&word)))
        }
        Wants::Decision => {
            let text =
                format!("{text}\n\nType \"yes\" to allow it until the box stops.\n{}", lasting_words());
            Ok(pinentry.read(&text, "Answer:")?.map_or(Answer::Deny, |word| typed_answer(&word)))
        }
    }
}

struct Pinentry<'a>(Running<'a>);

impl Pinentry<'_> {
    fn flavor(&mut self) -> Result<String, Denied> {
        match self.call("GETINFO flavor") {
            Ok(Reply::Ok(flavor)) => Ok(flavor.to_string()),
            // Not every pinentry knows the question.
            Ok(_) | Err(Denied::NobodyToAsk) => Ok(String::new()),
            Err(denied) => Err(denied),
        }
    }

    /// There are four answers for three buttons, so the third leads to a second page.
    fn buttons(&mut self, text: &str, timed: Option<&str>) -> Result<Answer, Denied> {
        let mute = "Deny and mute";
        let more = format!("{MINUTES} minutes...");
        let scope = match (self.confirm(text, "Allow once", timed.map_or(mute, |_| &more))?, timed) {
            (Reply::Ok(_), _) => return Ok(Answer::Once),
            (Reply::Cancelled, _) => return Ok(Answer::Deny),
            (Reply::NotOk, None) => return Ok(Answer::Mute),
            (Reply::NotOk, Some(scope)) => scope,
        };
        let text =
            format!("{text}\n\nFor the next {MINUTES} minutes, allow {scope}, or deny all its requests?");
        Ok(match self.confirm(&text, &format!("Allow for {MINUTES} minutes"), mute)? {
            Reply::Ok(_) => Answer::Timed,
            Reply::NotOk => Answer::Mute,
            Reply::Cancelled => Answer::Deny,
        })
    }

    /// Only OK gives an answer that lasts, so each has a page, and the third button turns to the next.
    fn pages(&mut self, text: &str) -> Result<Answer, Denied> {
        for (ok, answer, third) in [
            ("Allow until it stops", Answer::Once, "Remember..."),
            ("Always allow", Answer::Always, "Always deny..."),
            ("Always deny", Answer::Never, "Deny and mute"),
        ] {
            match self.confirm(text, ok, third)? {
                Reply::Ok(_) => return Ok(answer),
                Reply::Cancelled => return Ok(Answer::Deny),
                Reply::NotOk => {}
            }
        }
        Ok(Answer::Mute)
    }

    fn confirm(&mut self, text: &str, ok: &str, third: &str) -> Result<Reply, Denied> {
        self.set("SETDESC", text)?;
        self.set("SETOK", ok)?;
        self.set("SETNOTOK", third)?;
        self.call("CONFIRM")
    }

    fn read(&mut self, text: &str, label: &str) -> Result<Option<Zeroizing<String>>, Denied> {
        self.set("SETDESC", text)?;
        self.set("SETPROMPT", label)?;
        Ok(match self.call("GETPIN")? {
            Reply::Ok(typed) => Some(typed),
            Reply::NotOk | Reply::Cancelled => None,
        })
    }

    fn set(&mut self, command: &str, text: &str) -> Result<(), Denied> {
        match self.call(&format!("{command} {}", encode(text)))? {
            Reply::Ok(_) => Ok(()),
            Reply::NotOk | Reply::Cancelled => Err(Denied::NobodyToAsk),
        }
    }

    fn call(&mut self, line: &str) -> Result<Reply, Denied> {
        self.0.write_line(line)?;
        self.reply()
    }

    fn reply(&mut self) -> Result<Reply, Denied> {
        let mut data = Zeroizing::new(Vec::with_capacity(1024));
        loop {
            match &self.0.read_line()?[..] {
                [b'O', b'K'] | [b'O', b'K', b' ', ..] => {
                    return Ok(Reply::Ok(Zeroizing::new(String::from_utf8_lossy(&data).into())));
                }
                [b'D', b' ', encoded @ ..] => decode(encoded, &mut data),
                [b'S' | b'#', ..] => {}
                other => {
                    return match error_code(other) {
                        Some(NOT_CONFIRMED) => Ok(Reply::NotOk),
                        Some(CANCELLED) => Ok(Reply::Cancelled),
                        Some(TIMEOUT) => Err(Denied::TimedOut),
                        _ => Err(Denied::NobodyToAsk),
                    };
                }
            }
        }
    }
}

fn error_code(line: &[u8]) -> Option<u32> {
    let number = str::from_utf8(line).ok()?.strip_prefix("ERR ")?.split(' ').next()?;
    number.parse::<u32>().ok().map(|number| number & 0xffff)
}

/// If the text is too long, its longest lines lose their middle, so that none can push another out.
fn encode(text: &str) -> String {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    loop {
        let encoded = lines.join("\n").replace('%', "%25").replace('\n', "%0A");
        match lines.iter_mut().max_by_key(|line| line.len() + 2 * line.matches('%').count()) {
            Some(line) if encoded.len() > MAX_ARGUMENT && line.len() > 32 => {
                let middle = line.len() / 2;
                line.replace_range(
                    line.floor_char_boundary(middle - 4)..line.ceil_char_boundary(middle + 4),
                    "...",
                );
            }
            _ => return encoded,
        }
    }
}

fn decode(mut encoded: &[u8], decoded: &mut Vec<u8>) {
    while let [first, rest @ ..] = encoded {
        let digits = rest.get(..2).filter(|_| *first == b'%').and_then(|digits| str::from_utf8(digits).ok());
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        decoded.push(escaped.unwrap_or(*first));
        encoded = &rest[escaped.map_or(0, |_| 2)..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip(text: &str) -> String {
        let (encoded, mut decoded) = (encode(text), Vec::new());
        assert!(encoded.len() <= MAX_ARGUMENT && !encoded.contains('\n'));
        decode(encoded.as_bytes(), &mut decoded);
        String::from_utf8(decoded).unwrap()
    }

    #[test]
    fn p14_percent_escapes_stay_text() {
        assert_eq!(round_trip("100%0AKey: é\nnext%"), "100%0AKey: é\nnext%");
    }

    #[test]
    fn p14_long_lines_push_out_neither_a_warning_nor_their_closing_quote() {
        let long = format!("Tag: \"{}\"\nSubject: \"{}\"\n", "%".repeat(80), "🔑".repeat(80)).repeat(2);
        let shown = round_trip(&format!("{long}Warning: forwarded"));
        assert!(shown.ends_with("\nWarning: forwarded"));
        assert_eq!(shown.matches("\"\n").count(), 4);
    }
}
