//! Summaries and samples as bytes, for the index and between servers. Not a stored format.
//!
//! What is read is also checked, so that no estimate can panic on it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::counts::Counts;
use super::key::Keys;
use super::row_sample::RowSample;
use super::summary::{EXTREMES, Summary};

impl Summary {
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    /// `None` if `bytes` are not a summary.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let summary: Self = decode(bytes)?;
        let rest_is_sound = summary.rest.as_ref().map_or(summary.missed.is_empty(), |rest| {
            rest.hashes.len() == rest.rows.len()
                && counts_are_sound(&rest.histogram)
                && rest.histogram.total() == rest.total()
                && summary.list.len() >= 2 * EXTREMES
        });
        (rest_is_sound && counts_are_sound(&summary.list)).then_some(summary)
    }
}

impl RowSample {
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    /// `None` if `bytes` are not a sample.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        decode(bytes).filter(|Self { values, codes }| {
            keys_are_sound(values) && codes.iter().all(|code| usize::from(*code) <= values.len())
        })
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::new()).expect("every list knows its length")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (value, unread) = postcard::take_from_bytes(bytes).ok()?;
    unread.is_empty().then_some(value)
}

fn keys_are_sound(Keys { bytes, ends }: &Keys) -> bool {
    ends.is_sorted() && ends.last().is_none_or(|end| *end as usize == bytes.len())
}

fn counts_are_sound(Counts { keys, through }: &Counts) -> bool {
    let ascends = through.is_sorted() && through.first() != Some(&0);
    ascends && keys_are_sound(keys) && keys.len() == through.len()
}

/// Serde itself takes arrays of only up to 32 items.
pub(super) mod long_array {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: Serialize, const N: usize, S: Serializer>(
        items: &[T; N],
        output: S,
    ) -> Result<S::Ok, S::Error> {
        output.collect_seq(items)
    }

    pub fn deserialize<'de, T: Deserialize<'de>, const N: usize, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Box<[T; N]>, D::Error> {
        Vec::<T>::deserialize(input)?.try_into().map_err(|_| Error::custom("a wrong length"))
    }
}
