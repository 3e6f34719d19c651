//! A scan on the wire. CBOR names its fields, so a shard of another release refuses what it
//! doesn't know rather than misreading it.

use quadrat_core::expr::MAX_DEPTH;
use quadrat_core::scan::Scan;
use quadrat_core::{Error, Result, invalid};

/// One level of an expression takes four levels of CBOR.
const MAX_NESTING: usize = 4 * MAX_DEPTH + 32;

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
