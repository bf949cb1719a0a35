//! Asks through `SSH_ASKPASS`, by OpenSSH's conventions.

use std::process::Command;

use zeroize::Zeroizing;

use super::dialog::{Running, lasting_words, other_words, typed_answer};
use super::{Answer, Denied, Question, Secret, Wants, Watch};

pub(super) fn ask(mut command: Command, question: &Question, watch: Watch<'_>) -> Result<Answer, Denied> {
    let mut text = question.for_dialog();
    let choices = match &question.wants {
        Wants::Approval { timed } => Some(("once", other_words(timed.as_deref()))),
        Wants::Decision => Some(("until the box stops", lasting_words())),
        Wants::Passphrase => None,
    };
    if let Some((term, words)) = choices {
        command.env("SSH_ASKPASS_PROMPT", "confirm");
        text += &format!("\n\nOK allows it {term}. With a text field you can do more:\n{words}");
    }
    let mut dialog = Running::start(command.arg(text), watch)?;
    let line = dialog.read_line()?;
    let (true, Ok(line)) = (dialog.succeeds()?, str::from_utf8(&line)) else { return Ok(Answer::Deny) };
    Ok(match (&question.wants, line.trim_end_matches('\r')) {
        (Wants::Passphrase, line) => Answer::Passphrase(Secret(Zeroizing::new(line.into()))),
        (_, "") => Answer::Once,
        (_, word) => typed_answer(word),
    })
}
