//! What a box asks of the broker.

#[path = "../../crates/lbox-agent/src/ask/question.rs"]
pub mod ask;
#[path = "../../crates/lbox-agent/src/purpose/mod.rs"]
mod purpose;

use lbox_agent::WebAddress;
use lbox_agent::wire::{Request, Writer};
use purpose::{Binds, Purpose};
use sha2::{Digest, Sha256};

use crate::input::{assert_inert, parts};

/// A message has one reading, and whatever it asks to have signed makes a short, inert prompt.
pub fn request(data: &[u8]) {
    let Ok(request) = Request::parse(data) else { return };
    match request {
        Request::UnknownExtension(_) | Request::Unsupported(_) => {
            assert!(data.starts_with(&request.encode()))
        }
        _ => assert_eq!(request.encode(), data),
    }
    match request {
        Request::Sign { data, .. } => prompt(data, None),
        Request::Object(object) => {
            let signed = Writer::default().raw(b"SSHSIG").bytes("git").bytes("").bytes("sha256");
            prompt(&signed.bytes(Sha256::digest(object)).finish(), Some(object));
        }
        Request::Bind(bind) => {
            let mut binds = Binds::default();
            assert_eq!(binds.add(bind).is_ok(), binds.iter().eq([bind]));
        }
        _ => {}
    }
}

fn prompt(data: &[u8], object: Option<&[u8]>) {
    let purpose = Purpose::of(data, object, &Binds::default(), |_| None);
    let facts = purpose.facts().into_iter().map(|fact| fact.value);
    for line in facts.chain([purpose.action(), purpose.summary()]) {
        assert!(line.chars().count() < 300, "{line}");
        assert!(line.matches('"').count().is_multiple_of(2), "{line}");
        assert_inert(line, "");
    }
}

/// The URL that the user is shown is the one that the browser gets.
pub fn web_address(data: &[u8]) {
    let [text] = parts(data);
    let Ok(address) = WebAddress::try_from(text) else { return };
    assert!(address.as_str().bytes().all(|byte| byte.is_ascii_graphic()), "{address:?}");
    assert!(address.as_str().starts_with(&format!("{}/", address.site())), "{address:?}");
    assert_eq!(WebAddress::try_from(address.as_str().to_owned()).map(|it| it.site()), Ok(address.site()));
    if address.local_port().is_some() {
        assert_eq!(address.at_local_port(81).local_port(), Some(81));
    } else {
        address.callback_port();
    }
}
