//! Putting secrets into requests, and keeping them out of replies.

#[path = "../../crates/lbox-net/src/gateway/intercept/mask.rs"]
mod mask;
#[path = "../../crates/lbox-net/src/gateway/intercept/request.rs"]
mod request;
#[path = "../../crates/lbox-net/src/gateway/intercept/websocket.rs"]
mod websocket;

/// `request` names it, but not where it swaps.
mod site {
    pub enum Site {}

    impl Site {
        pub fn is_called(&self, _: &str) -> bool {
            match *self {}
        }
    }
}

use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use hyper::header::HOST;
use lbox_net::Secret;
use mask::{Mask, Masker};
use memchr::memmem;

use crate::input::{http_request, pieces};

/// The first line is a secret's value. The rest is a reply: as a body, and as a WebSocket's frames.
pub fn mask(data: &[u8]) {
    let Some(end) = memchr::memchr(b'\n', data) else { return };
    let (value, reply) = (String::from_utf8_lossy(&data[..end]), &data[end + 1..]);
    // The mask itself is made of stars.
    if !(1..100).contains(&value.len()) || value.contains('*') {
        return;
    }
    let mask = Rc::new(Mask::new([&*value]));
    let whole = mask.hide(reply);
    assert_eq!(whole.len(), reply.len());
    assert_eq!(memmem::find(&whole, value.as_bytes()), None);

    let mut masker = Masker::new(mask.clone());
    let mut cut: Vec<_> = pieces(reply).flat_map(|piece| masker.push(piece)).collect();
    cut.extend(masker.finish());
    assert_eq!(cut.escape_ascii().to_string(), whole.escape_ascii().to_string());

    let frames = mask_frames(reply, mask);
    assert_eq!(mask_frames(&frames, Rc::new(Mask::new([]))), frames, "the frames are not whole");
}

fn mask_frames(frames: &[u8], mask: Rc<Mask>) -> Vec<u8> {
    let mut masked = Vec::new();
    let mut context = Context::from_waker(Waker::noop());
    assert!(pin!(websocket::mask_frames(frames, &mut masked, mask)).poll(&mut context).is_ready());
    masked
}

/// Wherever a request gets the value, a server that echoes it gives nothing away.
pub fn swap(data: &[u8]) {
    const VALUE: &str = "s3cret/\"value\"+0123456789";
    let Some(request) = http_request(data) else { return };
    let secret = Secret {
        name: "TOKEN".into(),
        placeholder: "lbox_held".into(),
        value: VALUE.into(),
        hosts: Vec::new(),
    };
    let mut headers = request.headers().clone();
    let Ok(used) = request::swap(&mut headers, &[&secret]) else { return };
    assert_eq!(used.is_empty(), headers == *request.headers());

    let mask = Mask::new([VALUE]);
    for ((name, before), after) in request.headers().iter().zip(headers.values()).filter(|((_, a), b)| a != b)
    {
        assert!(name != HOST && after.is_sensitive(), "{before:?}");
        assert_ne!(mask.hide(after.as_bytes()), after.as_bytes(), "{before:?}");
    }
}
