//! The notes and warnings of one command: each is printed once, and kept for `--format json`.

use std::sync::Arc;

use parking_lot::Mutex;

/// An endless pipe starts afresh after so many.
const MAX_KEPT: usize = 1000;

/// Clones share what has been told.
#[derive(Clone, Default)]
pub struct Notes {
    /// Each note's latest text, after what tells it from the others.
    told: Arc<Mutex<Vec<(String, String)>>>,
    ignores_numbers: bool,
}

impl Notes {
    /// The portions of a pipe repeat a note with other line numbers and counts.
    pub fn for_a_pipe() -> Self {
        Self { ignores_numbers: true, ..Self::default() }
    }

    /// Keeps a note, and says whether it is new.
    pub fn add(&self, text: &str) -> bool {
        let mut is_quoted = false;
        let counts = |character: &char| {
            is_quoted ^= *character == '`';
            is_quoted || !(self.ignores_numbers && character.is_ascii_digit())
        };
        let (key, mut told) = (String::from_iter(text.chars().filter(counts)), self.told.lock());
        if let Some((_, latest)) = told.iter_mut().find(|(known, _)| *known == key) {
            text.clone_into(latest);
            return false;
        }
        if told.len() == MAX_KEPT {
            told.clear();
        }
        told.push((key, text.to_owned()));
        true
    }

    pub fn texts(&self) -> Vec<String> {
        self.told.lock().iter().map(|(_, text)| text.clone()).collect()
    }
}
