//! A scan on the wire. CBOR names its fields, so a shard of another release refuses what it
//! doesn't know rather than misreading it. The rows of each lookup follow, after their length.

use quadrat_core::expr::{Function, Lookup, MAX_DEPTH};
use quadrat_core::relation::MAX_HEIGHT;
use quadrat_core::scan::Scan;
use quadrat_core::{Error, Result};

use crate::internal::{Page, Partial};

/// One level of an expression, or of a relation, takes four levels of CBOR.
const MAX_NESTING: usize = 4 * (MAX_DEPTH + MAX_HEIGHT) + 32;

/// With its lookups. A shard takes a request of four messages' size, and this leaves one for the rest.
const MAX_SCAN_BYTES: usize = 3 * crate::MAX_MESSAGE_BYTES;

pub fn encode_scan(scan: &Scan) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(scan, &mut bytes)
        .map_err(|error| Error::Internal(format!("can't encode the scan: {error}")))?;
    for (lookup, _) in lookups_of(scan).into_iter().filter(|(_, earlier)| earlier.is_none()) {
        if bytes.len() + lookup.bytes().len() > MAX_SCAN_BYTES {
            return Err(Error::Exhausted(format!(
                "the keys and columns that the query looks up take more than {} MiB; use fewer columns \
                 of the joined table, or filter it in a subquery",
                MAX_SCAN_BYTES >> 20
            )));
        }
        bytes.extend((lookup.bytes().len() as u32).to_le_bytes());
        bytes.extend(lookup.bytes());
    }
    Ok(bytes)
}

/// `take_memory` is told what the lookups will take.
pub fn decode_scan(mut bytes: &[u8], take_memory: impl Fn(usize) -> Result<()>) -> Result<Scan> {
    let unread = |cause: &dyn std::fmt::Display| {
        // It is no fault of the query's, and another replica may read it.
        Error::Unavailable(format!(
            "can't read the scan ({cause}); do all servers run the same release?"
        ))
    };
    let scan = ciborium::de::from_reader_with_recursion_limit(&mut bytes, MAX_NESTING)
        .map_err(|error| unread(&error))?;
    let mut next_rows = || {
        let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
        bytes.split_off(..length as usize)
    };
    for (lookup, earlier) in lookups_of(&scan) {
        match earlier {
            Some(earlier) => lookup.share(earlier),
            None => {
                let rows = next_rows().ok_or_else(|| unread(&"a lookup is missing"))?;
                take_memory(lookup.memory_bytes().saturating_add(3 * rows.len()))?;
                lookup.fill(rows)?;
            }
        }
    }
    Ok(scan)
}

/// Each use of a lookup, with the first use of the same one if this is not it.
fn lookups_of(scan: &Scan) -> Vec<(&Lookup, Option<&Lookup>)> {
    let (mut firsts, mut uses) = (Vec::<&Lookup>::new(), Vec::new());
    for expr in scan.exprs() {
        expr.visit_calls(&mut |function, _| {
            if let Function::Find(lookup) | Function::Pick(lookup) | Function::Label(lookup) =
                function
            {
                let earlier = firsts.iter().copied().find(|it| *it == &**lookup);
                firsts.extend(earlier.is_none().then_some(&**lookup));
                uses.push((&**lookup, earlier));
            }
        });
    }
    uses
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
                deviations,
                frequencies,
            } = it;
            let bytes = [integer_sums, extremes, hashes, quantiles, frequencies]
                .map(|list| of(list, &pick));
            let words = [
                of(counts, &pick),
                of(thresholds, &pick),
                of(float_sums, &pick),
                of(moments, &pick),
                of(deviations, &pick),
            ];
            bytes.iter().chain(&words).sum::<usize>()
        };
        of(&self.keys, &pick)
            + of(&self.key_lengths, &pick)
            + self.partials.iter().map(of_partial).sum::<usize>()
    }
}
