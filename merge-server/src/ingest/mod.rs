//! Loads, whichever protocol brings them.
//!
//! A load is its [settings](LoadSettings) and its [sources](source). A [`small`] one waits to
//! [`share`] a commit with others, and any other is [`streamed`]. Both go through the [`driver`],
//! which has [`route`] split the rows among the shards and [`writes`] send them, and then commits.

mod driver;
mod remarks;
mod route;
mod share;
mod small;
mod source;
mod spool;
mod streamed;
mod writes;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use quadrat_core::{Error, Message, Result, message};
use quadrat_input::{Options, RejectedRow};
use quadrat_store::{Load, Loaded, blocking};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use self::share::{Offered, Sharing};
use self::small::SmallLoad;
pub use self::source::{IncomingSource, SourceFormat};
use crate::Backend;

pub const MAX_LOADS: u32 = 256;
/// A load that takes longer to arrive is streamed to the shards, rather than kept in memory.
const MAX_ARRIVAL: Duration = Duration::from_secs(1);
const MAX_WARNING_CHARS: usize = 1000;

#[derive(Clone, Default)]
pub struct LoadSettings {
    pub table: String,
    /// A new table needs an actor. An existing one must agree with the keys that are given.
    pub actor: Option<String>,
    pub time: Option<String>,
    /// Whether the commit also removes every row that the table has.
    pub replace: bool,
    /// Whether its ids may be forgotten in time, whatever its size.
    pub is_batch: bool,
    /// It may only add rows to the table as it is.
    pub is_ingest_only: bool,
    /// Sources that the client leaves out because the table holds them, as it still must.
    pub held: Vec<Load>,
    /// How to read JSON, beyond what the table's columns say.
    pub reading: Options,
}

/// What a committed load tells its client.
pub struct LoadReceipt {
    pub rows: u64,
    pub already_loaded: bool,
    pub version: u64,
    /// The id of every source, in order.
    pub load_ids: Vec<String>,
    /// The ids that the table already held.
    pub skipped_load_ids: Vec<String>,
    /// The rows that were left out, now or when the source was first loaded.
    pub rejected: Vec<RejectedRow>,
    notes: Vec<Message>,
}

impl LoadReceipt {
    fn new(loaded: Loaded, rows: u64, load_ids: Vec<String>, skipped: Vec<String>) -> Self {
        let Loaded { version, is_new } = loaded;
        let (rows, skipped_load_ids) = if is_new { (rows, skipped) } else { (0, load_ids.clone()) };
        let (rejected, notes) = Default::default();
        Self { rows, already_loaded: !is_new, version, load_ids, skipped_load_ids, rejected, notes }
    }

    /// Adds the notes on the rows, if they were loaded. `is_anonymous` tells the ids of the sources
    /// that came with neither an id nor a digest.
    fn with_notes(mut self, notes: Vec<Message>, is_anonymous: impl Fn(&str) -> bool) -> Self {
        self.notes = if self.already_loaded { Vec::new() } else { notes };
        if self.skipped_load_ids.iter().any(|id| is_anonymous(id)) {
            self.notes.push(message!(
                "a source without a `load_id` was skipped, since an earlier one had the same data; \
                 give each its own id if equal data may be new events"
            ));
        }
        self
    }

    /// The notes, in the words that `spell` has for the options that they name.
    pub fn warnings(&self, spell: impl Fn(&Message) -> String) -> Vec<String> {
        let cut = |text: String| text.chars().take(MAX_WARNING_CHARS).collect();
        self.notes.iter().map(spell).map(cut).collect()
    }
}

/// Counts as a running load until every copy is dropped.
pub type LoadPermit = Arc<OwnedSemaphorePermit>;

pub struct Loader {
    backend: Arc<Backend>,
    max_loads: u32,
    permits: Arc<Semaphore>,
    sharing: Sharing,
}

impl Loader {
    pub fn new(backend: Arc<Backend>, max_loads: u32) -> Self {
        let permits = Arc::new(Semaphore::new(max_loads as usize));
        Self { sharing: Sharing::new(backend.clone()), backend, max_loads, permits }
    }

    /// Call this before reading any of a request's body, so that the limit bounds memory too.
    pub fn admit(&self) -> Result<LoadPermit> {
        self.permits.clone().try_acquire_owned().map(Arc::new).map_err(|_| {
            Error::Exhausted(format!(
                "the server is busy, with {} loads running (--max-loads); try again shortly",
                self.max_loads
            ))
        })
    }

    /// Loads all the sources in one commit, once they have ended. So if a client goes away, its
    /// stream must give an error rather than end. Each source's data is read before the next source.
    pub async fn load(
        &self,
        permit: LoadPermit,
        settings: LoadSettings,
        sources: BoxStream<'_, Result<IncomingSource<'_>>>,
    ) -> Result<LoadReceipt> {
        let (mut first, mut rest) = (None, sources.peekable());
        let mut memory = self.backend.capacity.small_loads.portion();
        let fits_in_memory = async {
            if settings.replace || !settings.held.is_empty() {
                return Ok::<_, Error>(false);
            }
            first = rest.try_next().await?;
            let Some(first) = &mut first else { return Ok(false) };
            Ok(first.keep_in_memory(&mut memory).await?
                && Pin::new(&mut rest).peek().await.is_none())
        };
        let is_small = timeout(MAX_ARRIVAL, fits_in_memory).await.unwrap_or(Ok(false))?;
        if let Some(IncomingSource { kept, data }) = first.take_if(|_| is_small) {
            let load = SmallLoad::new(settings.clone(), kept, memory);
            match self.sharing.load(load, permit.clone()).await? {
                Offered::Committed(receipt) => return Ok(receipt),
                Offered::Alone(load) => {
                    let SmallLoad { source: mut kept, memory: held, .. } = *load;
                    kept.entry.rows = 0;
                    (first, memory) = (Some(IncomingSource { kept, data }), held);
                }
            }
        }
        // It may wait long for its turn, and does so on disk.
        if let Some(IncomingSource { mut kept, data }) = first.take() {
            first = Some(IncomingSource {
                kept: blocking(move || kept.spool.spill().map(|()| kept)).await?,
                data,
            });
        }
        drop(memory);
        streamed::load(&self.backend, settings, stream::iter(first.map(Ok)).chain(rest)).await
    }
}
