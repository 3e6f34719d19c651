//! SCRAM-SHA-256 (RFC 5802 and 7677), in which a client proves that it knows a token without sending it.
//!
//! Any user name goes with any token, so one proof is checked against each. They share a salt.

use std::num::NonZeroU32;

use base64::prelude::{BASE64_STANDARD, Engine};
use quadrat_core::Error;
use quadrat_postgres::error::{NOT_AUTHORIZED, WRONG_PASSWORD};
use quadrat_postgres::{Result, SqlError};
use quadrat_service::Token;
use quadrat_service::serve::Tokens;
use ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use ring::{hmac, pbkdf2};
use uuid::Uuid;

use super::wire::malformed;

pub const MECHANISM: &str = "SCRAM-SHA-256";
/// PostgreSQL's default.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();

pub struct Passwords {
    salt: Uuid,
    keys: Vec<Keys>,
}

struct Keys {
    stored: Vec<u8>,
    server: Vec<u8>,
    may_read: bool,
}

/// An exchange that waits for the client's proof.
pub struct Challenge<'a> {
    passwords: &'a Passwords,
    /// How the client's last message must start.
    expected: String,
    /// The messages so far, which the proof signs.
    transcript: String,
}

fn sign(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().into()
}

impl Passwords {
    /// A token is visible ASCII, which SASLprep leaves as it is.
    pub fn of(Tokens { full, read, ingest }: &Tokens) -> Self {
        let salt = Uuid::new_v4();
        let keys = |token: &Token, may_read| {
            let mut salted = [0; SHA256_OUTPUT_LEN];
            pbkdf2::derive(
                pbkdf2::PBKDF2_HMAC_SHA256,
                ITERATIONS,
                salt.as_bytes(),
                token.secret(),
                &mut salted,
            );
            let stored = digest(&SHA256, &sign(&salted, "Client Key")).as_ref().into();
            Keys { stored, server: sign(&salted, "Server Key"), may_read }
        };
        let readers = [full].into_iter().chain(read).map(|token| keys(token, true));
        Self { salt, keys: readers.chain(ingest.iter().map(|token| keys(token, false))).collect() }
    }

    /// Also gives the reply to the client's first message.
    pub fn challenge(&self, first: &[u8]) -> Result<(Challenge<'_>, String)> {
        let parts = str::from_utf8(first).ok().and_then(|first| first.split_at_checked(3));
        // With `y`, the client could bind to the TLS channel, but sees that it isn't offered.
        let parts = parts
            .filter(|(header, bare)| ["n,,", "y,,"].contains(header) && bare.starts_with("n="));
        let (header, bare) = parts.ok_or_else(|| malformed("it doesn't begin SCRAM"))?;
        let nonce = bare.split(',').nth(1).and_then(|it| it.strip_prefix("r="));
        let nonce = format!(
            "{}{}",
            nonce.ok_or_else(|| malformed("SCRAM lacks its nonce"))?,
            Uuid::new_v4().simple()
        );
        let reply = format!("r={nonce},s={},i={ITERATIONS}", BASE64_STANDARD.encode(self.salt));
        let expected = format!("c={},r={nonce},", BASE64_STANDARD.encode(header));
        Ok((Challenge { passwords: self, expected, transcript: format!("{bare},{reply}") }, reply))
    }
}

impl Challenge<'_> {
    /// Gives the server's own proof.
    pub fn verify(self, last: &[u8]) -> Result<String> {
        let last = str::from_utf8(last).ok().filter(|last| last.starts_with(&self.expected));
        let parts = last.and_then(|last| last.rsplit_once(",p="));
        let parts =
            parts.and_then(|(signed, proof)| Some((signed, BASE64_STANDARD.decode(proof).ok()?)));
        let parts = parts.filter(|(_, proof)| proof.len() == SHA256_OUTPUT_LEN);
        let (signed, proof) =
            parts.ok_or_else(|| malformed("it doesn't answer the SCRAM challenge"))?;
        let transcript = format!("{},{signed}", self.transcript);
        let is_proven = |keys: &&Keys| {
            let client_key =
                sign(&keys.stored, &transcript).into_iter().zip(&proof).map(|(a, b)| a ^ b);
            // These hashes compare in constant time.
            blake3::hash(digest(&SHA256, &Vec::from_iter(client_key)).as_ref())
                == blake3::hash(&keys.stored)
        };
        let denied =
            |state, message: &str| Err(SqlError::new(state, Error::Denied(message.into())));
        match self.passwords.keys.iter().find(is_proven) {
            Some(keys) if keys.may_read => {
                Ok(format!("v={}", BASE64_STANDARD.encode(sign(&keys.server, &transcript))))
            }
            Some(_) => denied(
                NOT_AUTHORIZED,
                "the ingest token may only add rows, and this port only reads; give the server's --read-token",
            ),
            None => denied(
                WRONG_PASSWORD,
                "password authentication failed; the password is the server's --read-token or its --token",
            ),
        }
    }
}
