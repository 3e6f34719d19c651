//! Notices when two spellings become one number, as the versions `1.1` and `1.10` do.
//!
//! The first few numbers are compared with each other. Memory can't hold the rest, so for them it
//! is enough that the column is inconsistent: some of its numbers drop the zeros that others keep.

use crate::values::number::{SAFE_DIGITS, Short, plain_integer};

const MAX_REMEMBERED: usize = 32;
const MAX_SPELLING_BYTES: usize = 40;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Respellings {
    /// The first distinct numbers, as bits, each with its spelling.
    remembered: Vec<(u64, String)>,
    /// Some numbers were not compared with those.
    pub is_partial: bool,
    /// By the decimals that a number needs: the first such number, and how many it was given.
    styles: Vec<Option<(usize, String)>>,
    merged: Option<[String; 2]>,
    inconsistent: Option<[String; 2]>,
}

impl Respellings {
    pub fn see(&mut self, text: &str) {
        let is_wanted = self.merged.is_none() && text.len() <= MAX_SPELLING_BYTES;
        let number = text.parse::<f64>().ok().filter(|number| is_wanted && number.is_finite());
        // Adding 0 makes -0 equal to it.
        let Some(bits) = number.map(|number| (number + 0.0).to_bits()) else { return };
        match self.remembered.iter().find(|(known, _)| *known == bits) {
            // Long integers that a float can't tell apart are not loaded as floats.
            Some((_, other))
                if other != text && plain_integer(other).and(plain_integer(text)).is_none() =>
            {
                self.merged = Some([other.clone(), text.to_owned()]);
            }
            Some(_) => {}
            None if self.remembered.len() == MAX_REMEMBERED => self.is_partial = true,
            None => self.remembered.push((bits, text.to_owned())),
        }
        if let Some(short) = Short::parse(text).filter(|short| !self.has_style_of(*short)) {
            self.styles.resize(SAFE_DIGITS, None);
            match &mut self.styles[short.needed_decimals()] {
                Some((_, other)) => self.inconsistent = Some([other.clone(), text.to_owned()]),
                free => *free = Some((short.decimals, text.to_owned())),
            }
        }
    }

    /// Whether the number adds nothing to what is known of the column's zeros.
    #[inline]
    pub fn has_style_of(&self, short: Short) -> bool {
        let style = self.styles.get(short.needed_decimals());
        matches!(style, Some(Some((decimals, _))) if *decimals == short.decimals)
            || self.inconsistent.is_some()
            || self.merged.is_some()
    }

    /// Adds what is known of the same column in another input.
    pub fn merge(&mut self, other: &Self) {
        let styled = other.styles.iter().flatten().map(|(_, text)| text);
        let pairs = other.merged.iter().chain(&other.inconsistent).flatten();
        let remembered = other.remembered.iter().map(|(_, text)| text);
        pairs.chain(remembered).chain(styled).for_each(|text| self.see(text));
        self.is_partial |= other.is_partial;
    }

    /// Two spellings to warn of, and whether they are known to be one number.
    pub fn found(&self) -> Option<(&[String; 2], bool)> {
        let likely = self.inconsistent.as_ref().filter(|_| self.is_partial);
        self.merged.as_ref().or(likely).map(|pair| (pair, self.merged.is_some()))
    }
}
