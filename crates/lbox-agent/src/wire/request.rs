//! What a client can ask.

use super::{EXTENSION, LIST, Malformed, Reader, SIGN, Writer};

const SESSION_BIND: &[u8] = b"session-bind@openssh.com";
const OBJECT: &[u8] = b"object-v1@lbox";
const DESTINATION: &[u8] = b"destination-v1@lbox";
const LAST_REFUSAL: &[u8] = b"last-refusal-v1@lbox";

/// The longest name that DNS allows.
const MAX_HOST: usize = 253;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request<'a> {
    List,
    Sign {
        key: &'a [u8],
        data: &'a [u8],
        flags: u32,
    },
    Bind(Bind<'a>),
    /// The git object whose digest the next request on this connection will have signed.
    Object(&'a [u8]),
    /// The host that the box says it is about to dial.
    Destination {
        host: &'a str,
        port: u16,
    },
    LastRefusal,
    UnknownExtension(&'a [u8]),
    /// Adding, removing and locking keys, and every type of message that has yet to be invented.
    Unsupported(u8),
}

/// A server's proof that it is the other end of an SSH session. Not yet verified.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bind<'a> {
    pub host_key: &'a [u8],
    pub session: &'a [u8],
    pub signature: &'a [u8],
    pub is_forwarding: bool,
}

impl<'a> Request<'a> {
    pub fn parse(message: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Reader::new(message);
        let request = match fields.byte()? {
            LIST => Self::List,
            SIGN => Self::Sign { key: fields.bytes()?, data: fields.bytes()?, flags: fields.u32()? },
            EXTENSION => match fields.bytes()? {
                SESSION_BIND => Self::Bind(Bind::read(&mut fields)?),
                OBJECT => Self::Object(fields.bytes()?),
                DESTINATION => Self::read_destination(&mut fields)?,
                LAST_REFUSAL => Self::LastRefusal,
                name => return Ok(Self::UnknownExtension(name)),
            },
            kind => return Ok(Self::Unsupported(kind)),
        };
        fields.end().map(|()| request)
    }

    fn read_destination(fields: &mut Reader<'a>) -> Result<Self, Malformed> {
        let host = fields.text()?;
        let port = u16::try_from(fields.u32()?).map_err(|_| Malformed)?;
        if host.len() > MAX_HOST { Err(Malformed) } else { Ok(Self::Destination { host, port }) }
    }

    pub fn encode(&self) -> Vec<u8> {
        let extension = |name| Writer::message(EXTENSION).bytes(name);
        let message = match *self {
            Self::List => Writer::message(LIST),
            Self::Sign { key, data, flags } => Writer::message(SIGN).bytes(key).bytes(data).u32(flags),
            Self::Bind(Bind { host_key, session, signature, is_forwarding }) => extension(SESSION_BIND)
                .bytes(host_key)
                .bytes(session)
                .bytes(signature)
                .byte(is_forwarding.into()),
            Self::Object(object) => extension(OBJECT).bytes(object),
            Self::Destination { host, port } => extension(DESTINATION).bytes(host).u32(port.into()),
            Self::LastRefusal => extension(LAST_REFUSAL),
            Self::UnknownExtension(name) => extension(name),
            Self::Unsupported(kind) => Writer::message(kind),
        };
        message.finish()
    }
}

impl<'a> Bind<'a> {
    fn read(fields: &mut Reader<'a>) -> Result<Self, Malformed> {
        let (host_key, session, signature) = (fields.bytes()?, fields.bytes()?, fields.bytes()?);
        let is_forwarding = match fields.byte()? {
            0 => false,
            1 => true,
            _ => return Err(Malformed),
        };
        Ok(Self { host_key, session, signature, is_forwarding })
    }
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::wire::{MAX_FRAME, read_frame};

    fn valid_message() -> impl Strategy<Value = Vec<u8>> {
        let field = || vec(any::<u8>(), 0..40);
        (0..6, field(), field(), field(), any::<u16>(), "\\PC{0,20}").prop_map(
            |(kind, a, b, c, port, host)| {
                let is_forwarding = port % 2 == 0;
                let request = match kind {
                    0 => Request::List,
                    1 => Request::Sign { key: &a, data: &b, flags: port.into() },
                    2 => Request::Bind(Bind { host_key: &a, session: &b, signature: &c, is_forwarding }),
                    3 => Request::Object(&a),
                    4 => Request::Destination { host: &host, port },
                    _ => Request::LastRefusal,
                };
                request.encode()
            },
        )
    }

    #[test]
    fn a_frame_is_bounded_before_it_is_read() {
        let frame = |length| Writer::default().bytes(vec![0; length]).finish();
        assert_eq!(read_frame(&frame(MAX_FRAME)[..]).unwrap().len(), MAX_FRAME);
        assert_eq!(read_frame(&frame(MAX_FRAME + 1)[..4]).unwrap_err().kind(), ErrorKind::InvalidData);
        assert_eq!(read_frame(&frame(9)[..8]).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_valid_message_parses_only_when_whole(message in valid_message(), cut: prop::sample::Index, extra: u8) {
            prop_assert_eq!(&Request::parse(&message)?.encode(), &message);
            prop_assert_eq!(Request::parse(&message[..cut.index(message.len())]), Err(Malformed));
            let longer = [&message[..], &[extra]].concat();
            prop_assert_eq!(Request::parse(&longer), Err(Malformed));
        }

        #[test]
        fn what_is_accepted_has_one_spelling(mut message in valid_message(), at: prop::sample::Index, byte: u8) {
            *at.get_mut(&mut message) = byte;
            match Request::parse(&message) {
                Ok(refused @ (Request::UnknownExtension(_) | Request::Unsupported(_))) => {
                    prop_assert!(message.starts_with(&refused.encode()));
                }
                Ok(request) => prop_assert_eq!(&request.encode(), &message),
                Err(Malformed) => {}
            }
        }

        #[test]
        fn noise_is_never_more_than_it_spells(noise in vec(prop_oneof![0..2u8, 11..28u8, any::<u8>()], 0..24)) {
            if let Ok(request) = Request::parse(&noise) {
                prop_assert!(noise.starts_with(&request.encode()));
            }
        }
    }
}
