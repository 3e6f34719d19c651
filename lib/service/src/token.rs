//! A bearer token. It has no `Debug` or `Display`, so it can't find its way into a log.

use axum::http::HeaderValue;
use blake3::Hash;
use quadrat_core::{Result, invalid};
use tonic::metadata::AsciiMetadataValue;

/// Well within what proxies and stock clients allow a header.
pub const MAX_TOKEN_BYTES: usize = 4096;

#[derive(Clone, PartialEq)]
pub struct Token {
    pub(crate) header: AsciiMetadataValue,
    /// Hashes are compared in constant time, which also hides the token's length.
    digest: Hash,
}

impl Token {
    /// White space around it, such as a file's last newline, is no part of it.
    pub fn new(text: &[u8]) -> Result<Self> {
        let text = text.trim_ascii();
        if text.is_empty() {
            return Err(invalid!("the token is empty"));
        }
        let malformed = || {
            invalid!("a token is up to {MAX_TOKEN_BYTES} visible ASCII characters, with no spaces")
        };
        if text.len() > MAX_TOKEN_BYTES || !text.iter().all(u8::is_ascii_graphic) {
            return Err(malformed());
        }
        let mut header =
            AsciiMetadataValue::try_from([b"Bearer ", text].concat()).map_err(|_| malformed())?;
        header.set_sensitive(true);
        Ok(Self { header, digest: blake3::hash(text) })
    }

    /// For servers and clients that share a process.
    pub fn random() -> Result<Self> {
        Self::new(uuid::Uuid::new_v4().to_string().as_bytes())
    }

    /// For a protocol in which the client only proves that it knows the token.
    pub fn secret(&self) -> &[u8] {
        &self.header.as_bytes()["Bearer ".len()..]
    }

    pub(crate) fn matches(&self, given: &Hash) -> bool {
        self.digest == *given
    }
}

/// The hash of the token in an `Authorization` header.
pub(crate) fn digest_of_bearer(header: &HeaderValue) -> Option<Hash> {
    let (scheme, token) = header.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| blake3::hash(token.trim_ascii()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_token_matches() {
        let token = Token::new(b"sesame\r\n").unwrap();
        let matches = |header| {
            let given = digest_of_bearer(&HeaderValue::from_static(header));
            given.is_some_and(|given| token.matches(&given))
        };
        for good in ["Bearer sesame", "bearer  sesame"] {
            assert!(matches(good), "{good}");
        }
        for bad in ["", "sesame", "Bearer ", "Bearer sesam", "Bearer sesames", "Bearer SESAME"] {
            assert!(!matches(bad), "{bad}");
        }
        assert!(!matches("Digest sesame"));
    }

    #[test]
    fn a_token_fits_a_header() {
        assert!(Token::new(&[b'x'; MAX_TOKEN_BYTES]).is_ok());
        for bad in ["", " \n", "two words", "two\nlines", "é", &"x".repeat(MAX_TOKEN_BYTES + 1)] {
            assert!(Token::new(bad.as_bytes()).is_err(), "{bad}");
        }
    }
}
