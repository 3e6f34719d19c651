//! The digest that a server takes of an input that comes without one. Logs keep it to recognise
//! the same input later, so it can never change.

/// BLAKE3 of the encoding's name, a newline, and the data, in hexadecimal.
pub struct Digest(Box<blake3::Hasher>);

impl Digest {
    pub fn new(encoding: &str) -> Self {
        let mut digest = Self(Box::default());
        digest.update(encoding.as_bytes());
        digest.update(b"\n");
        digest
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(&self) -> String {
        self.0.finalize().to_string()
    }
}
