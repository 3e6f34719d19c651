//! A scan on the wire. CBOR names its fields, so a shard of another release refuses what it
//! doesn't know rather than misreading it.

use quadrat_core::expr::MAX_DEPTH;
use quadrat_core::relation::MAX_HEIGHT;
use quadrat_core::scan::Scan;
use quadrat_core::{Error, Result, invalid};

use crate::internal::{Page, Partial};

/// One level of an expression, or of a relation, takes four levels of CBOR.
const MAX_NESTING: usize = 4 * (MAX_DEPTH + MAX_HEIGHT) + 32;

pub fn encode_scan(scan: &Scan) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(scan, &mut bytes)
        .map_err(|error| Error::Internal(format!("can't encode the scan: {error}")))?;
    Ok(bytes)
}

pub fn decode_scan(bytes: &[u8]) -> Result<Scan> {
    ciborium::de::from_reader_with_recursion_limit(bytes, MAX_NESTING).map_err(|error| {
        invalid!("can't read the scan ({error}); do all servers run the same release?")
    })
}

impl Page {
    /// What its lists hold.
    pub fn used_bytes(&self) -> usize {
        self.bytes_by(|used, _| used)
    }

    /// What its lists have room for.
    pub fn allocated_bytes(&self) -> usize {
        self.bytes_by(|_, allocated| allocated)
    }

    #[inline]
    fn bytes_by(&self, pick: impl Fn(usize, usize) -> usize) -> usize {
        fn of<T>(list: &Vec<T>, pick: impl Fn(usize, usize) -> usize) -> usize {
            size_of::<T>() * pick(list.len(), list.capacity())
        }
        let of_partial = |it: &Partial| {
            let Partial {
                counts,
                float_sums,
                integer_sums,
                extremes,
                thresholds,
                hashes,
                moments,
                quantiles,
            } = it;
            let bytes = [integer_sums, extremes, hashes, quantiles].map(|list| of(list, &pick));
            let words = [
                of(counts, &pick),
                of(thresholds, &pick),
                of(float_sums, &pick),
                of(moments, &pick),
            ];
            bytes.iter().chain(&words).sum::<usize>()
        };
        of(&self.keys, &pick)
            + of(&self.key_lengths, &pick)
            + self.partials.iter().map(of_partial).sum::<usize>()
    }
}
