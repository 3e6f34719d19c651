//! A client of PostgreSQL's protocol that shares no code with the server, and can send anything.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use ring::{digest, hmac, pbkdf2};

pub type Message = (u8, Vec<u8>);

pub struct Client {
    pub stream: TcpStream,
    /// The process id and the secret, as a request to cancel has them.
    pub key: Vec<u8>,
    pub reported: BTreeMap<String, String>,
}

/// All that came up to the next `ReadyForQuery`, or until the server hung up.
#[derive(Debug, Default)]
pub struct Reply {
    pub letters: String,
    /// The name and the type's OID of each column.
    pub fields: Vec<(String, u32)>,
    pub parameter_types: Vec<u32>,
    pub cells: Vec<Vec<Option<Vec<u8>>>>,
    pub copied: Vec<u8>,
    pub tags: Vec<String>,
    pub notices: Vec<String>,
    /// The SQLSTATE and the message.
    pub error: Option<(String, String)>,
    /// `None` if the server hung up.
    pub status: Option<char>,
}

impl Reply {
    pub fn state(&self) -> &str {
        self.error.as_ref().map_or("", |error| &error.0)
    }

    /// With `|` between cells and `;` between rows, and `~` for NULL.
    #[track_caller]
    pub fn text(&self) -> String {
        assert_eq!(self.error, None);
        let cell = |it: &Option<Vec<u8>>| {
            it.clone().map_or("~".into(), |it| String::from_utf8(it).unwrap())
        };
        Vec::from_iter(self.cells.iter().map(|row| Vec::from_iter(row.iter().map(cell)).join("|")))
            .join(";")
    }
}

pub fn framed((letter, body): &Message) -> Vec<u8> {
    [&[*letter][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

fn texts(all: &[&str]) -> Vec<u8> {
    all.iter().flat_map(|text| text.bytes().chain([0])).collect()
}

fn counted<T>(items: &[T], bytes: impl Fn(&T) -> Vec<u8>) -> Vec<u8> {
    (items.len() as u16).to_be_bytes().into_iter().chain(items.iter().flat_map(bytes)).collect()
}

pub fn startup(parameters: &[&str]) -> Vec<u8> {
    let body = [vec![0, 3, 0, 0], texts(&["user", "ann"]), texts(parameters), vec![0]].concat();
    framed(&(0, body))[1..].into()
}

pub fn query(sql: &str) -> Message {
    (b'Q', texts(&[sql]))
}

pub fn parse(name: &str, sql: &str, types: &[u32]) -> Message {
    (b'P', [texts(&[name, sql]), counted(types, |oid| oid.to_be_bytes().into())].concat())
}

/// The formats are those of all the values, and of all the columns.
pub fn bind(portal: &str, statement: &str, values: &[Option<&[u8]>], formats: [u8; 2]) -> Message {
    let values = counted(values, |value| match value {
        None => vec![255; 4],
        Some(bytes) => [&(bytes.len() as u32).to_be_bytes()[..], bytes].concat(),
    });
    (
        b'B',
        [texts(&[portal, statement]), vec![0, 1, 0, formats[0]], values, vec![0, 1, 0, formats[1]]]
            .concat(),
    )
}

pub fn describe(kind: char, name: &str) -> Message {
    (b'D', texts(&[&format!("{kind}{name}")]))
}

pub fn execute(portal: &str, rows: u32) -> Message {
    (b'E', [texts(&[portal]), rows.to_be_bytes().into()].concat())
}

pub fn sync() -> Message {
    (b'S', Vec::new())
}

fn number(bytes: &mut &[u8], length: usize) -> u32 {
    bytes.split_off(..length).unwrap().iter().fold(0, |sum, byte| sum << 8 | u32::from(*byte))
}

fn text(bytes: &mut &[u8]) -> String {
    let length = bytes.iter().position(|byte| *byte == 0).unwrap();
    String::from_utf8(bytes.split_off(..=length).unwrap()[..length].into()).unwrap()
}

impl Client {
    /// It has sent nothing yet.
    pub fn silent(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream, key: Vec::new(), reported: BTreeMap::new() }
    }

    /// `parameters` are names and values in turn. A refusal is its SQLSTATE and its message.
    pub fn log_in(
        address: SocketAddr,
        parameters: &[&str],
        password: &str,
    ) -> Result<Self, (String, String)> {
        let mut client = Self::silent(address);
        client.write(&startup(parameters));
        let mut first = client.read();
        if first.as_ref().is_some_and(|it| it.0 == b'R' && it.1[3] == 10) {
            first = client.prove(password);
        }
        client.reply_from(first).error.map_or(Ok(client), Err)
    }

    /// RFC 5802. Gives the server's verdict, having checked the server's own proof.
    fn prove(&mut self, password: &str) -> Option<Message> {
        let sign = |key: &[u8], text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
        };
        let first = "n=,r=a-nonce";
        let length = (first.len() as u32 + 3).to_be_bytes();
        self.send(&[(b'p', [&b"SCRAM-SHA-256\0"[..], &length, b"n,,", first.as_bytes()].concat())]);
        let challenge = String::from_utf8(self.read()?.1[4..].into()).unwrap();
        let [nonce, salt, rounds] =
            Vec::from_iter(challenge.split(',').map(|it| &it[2..])).try_into().unwrap();
        let (mut salted, salt) = ([0; 32], BASE64.decode(salt).unwrap());
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA256,
            rounds.parse().unwrap(),
            &salt,
            password.as_bytes(),
            &mut salted,
        );
        let (key, transcript) =
            (sign(&salted, "Client Key"), format!("{first},{challenge},c=biws,r={nonce}"));
        let signature = sign(digest::digest(&digest::SHA256, key.as_ref()).as_ref(), &transcript);
        let proof = Vec::from_iter(key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b));
        self.send(&[(b'p', format!("c=biws,r={nonce},p={}", BASE64.encode(proof)).into())]);
        let verdict = self.read()?;
        let expected =
            format!("v={}", BASE64.encode(sign(sign(&salted, "Server Key").as_ref(), &transcript)));
        assert!(verdict.0 == b'E' || verdict.1[4..] == *expected.as_bytes());
        Some(verdict)
    }

    /// The server may have hung up, which the next read shows.
    pub fn write(&mut self, bytes: &[u8]) {
        _ = self.stream.write_all(bytes);
    }

    pub fn send(&mut self, messages: &[Message]) {
        self.write(&Vec::from_iter(messages.iter().flat_map(framed)));
    }

    pub fn exchange(&mut self, messages: &[Message]) -> Reply {
        self.send(messages);
        self.reply()
    }

    pub fn run(&mut self, sql: &str) -> Reply {
        self.exchange(&[query(sql)])
    }

    pub fn cancel_with(&self, key: &[u8]) {
        let mut other = Self::silent(self.stream.peer_addr().unwrap());
        other.write(&[&[0, 0, 0, 16, 4, 210, 22, 46], key].concat());
        assert!(other.read().is_none());
    }

    fn read(&mut self) -> Option<Message> {
        let mut head = [0; 5];
        let timed_out =
            |error: &std::io::Error| assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock);
        self.stream.read_exact(&mut head).inspect_err(timed_out).ok()?;
        let mut body = vec![0; number(&mut &head[1..], 4) as usize - 4];
        self.stream.read_exact(&mut body).ok().map(|()| (head[0], body))
    }

    pub fn reply(&mut self) -> Reply {
        let first = self.read();
        self.reply_from(first)
    }

    fn reply_from(&mut self, mut next: Option<Message>) -> Reply {
        let mut reply = Reply::default();
        while let Some((letter, body)) = next {
            let bytes = &mut &body[..];
            reply.letters.push(letter.into());
            match letter {
                b'Z' => return Reply { status: Some(body[0].into()), ..reply },
                b'K' => self.key = body,
                b'S' => _ = self.reported.insert(text(bytes), text(bytes)),
                b'C' => reply.tags.push(text(bytes)),
                b'd' => reply.copied.extend(body),
                b't' => {
                    reply.parameter_types =
                        (0..number(bytes, 2)).map(|_| number(bytes, 4)).collect()
                }
                b'T' => {
                    let field = |bytes: &mut &[u8]| {
                        (text(bytes), number(&mut &bytes.split_off(..18).unwrap()[6..], 4))
                    };
                    reply.fields = (0..number(bytes, 2)).map(|_| field(bytes)).collect();
                }
                b'D' => {
                    let cell = |bytes: &mut &[u8]| match number(bytes, 4) {
                        u32::MAX => None,
                        length => Some(bytes.split_off(..length as usize).unwrap().into()),
                    };
                    reply.cells.push((0..number(bytes, 2)).map(|_| cell(bytes)).collect());
                }
                b'E' | b'N' => {
                    let fields = Vec::from_iter(
                        std::iter::repeat_with(|| text(bytes)).take_while(|it| !it.is_empty()),
                    );
                    let field = |letter| {
                        fields.iter().find_map(|it| it.strip_prefix(letter)).unwrap().to_owned()
                    };
                    match letter {
                        b'E' => reply.error = Some((field('C'), field('M'))),
                        _ => reply.notices.push(field('M')),
                    }
                }
                _ => {}
            }
            next = self.read();
        }
        reply
    }
}
