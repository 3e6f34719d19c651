//! Where a finished result is turned into bytes, and how those stay within the memory budget.

use std::time::{Duration, Instant};

use bytes::Bytes;
use quadrat_core::Result;
use quadrat_core::result::QueryResult;
use quadrat_service::resources::Reservation;

use super::Api;

/// How long a finished result may wait for the CPU pool to spell it out.
const ENCODING_TIMEOUT: Duration = Duration::from_secs(60);
/// A smaller result is spelled out on the spot, rather than behind other queries' scans.
const MAX_INLINE_ROWS: usize = 1000;
const MAX_INLINE_BYTES: usize = 1 << 20;
/// Objects repeat the columns' names in every row.
const MAX_INLINE_NAME_BYTES: usize = 4096;

impl Api {
    /// `spell` gives whatever travels beside the body, and the body.
    pub(super) async fn encode<T: Send + 'static>(
        &self,
        (result, memory): (QueryResult, Reservation),
        spell: impl FnOnce(QueryResult, &Reservation) -> Result<(T, Vec<u8>)> + Send + 'static,
    ) -> Result<(T, Bytes)> {
        let is_small = is_small(&result);
        let spell = move || {
            let (beside, bytes) = spell(result, &memory)?;
            Ok((beside, Bytes::from_owner(Charged { bytes, _memory: memory })))
        };
        match is_small {
            true => spell(),
            false => {
                self.backend.resources.run(Instant::now() + ENCODING_TIMEOUT, |_| spell()).await
            }
        }
    }
}

fn is_small(result: &QueryResult) -> bool {
    let name_bytes: usize = result.columns.iter().map(|column| column.name.len()).sum();
    let rows = result.row_count();
    rows <= MAX_INLINE_ROWS
        && name_bytes <= MAX_INLINE_NAME_BYTES
        && result.text_bytes() + size_of::<u32>() * rows * result.columns.len() <= MAX_INLINE_BYTES
}

/// A body that counts against the memory budget until it has been sent.
struct Charged {
    bytes: Vec<u8>,
    _memory: Reservation,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
