//! One input of a load, such as a file or the body of a request.
//!
//! JSON is kept until all of it has come, because its types depend on every row. So is any source
//! without a digest: no row may reach a shard before the source is known to be new.

use std::ops::Range;
use std::pin::Pin;

use arrow_array::RecordBatch;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{BoxStream, Peekable};
use quadrat_core::{Error, Message, Result, invalid, ipc};
use quadrat_input::{Options, RejectedRow};
use quadrat_service::resources::Portion;
use quadrat_store::{Columns, Load, Table};

use super::spool::{LENGTH_BYTES, Spool};

/// The most of one source that is kept in memory, and so the most that a small load may send.
const MEMORY_BYTES: usize = 2 << 20;
/// The most that one source may put in the server's temporary folder.
const MAX_KEPT_BYTES: u64 = 16 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceFormat {
    /// Each message is a whole Arrow IPC stream.
    ArrowIpc,
    /// The messages are one text, cut anywhere.
    JsonLines,
}

/// A source whose data is still arriving.
pub struct IncomingSource<'a> {
    pub(super) kept: KeptSource,
    pub(super) data: Peekable<BoxStream<'a, Result<Bytes>>>,
}

impl<'a> IncomingSource<'a> {
    pub fn new(entry: Load, format: SourceFormat, data: BoxStream<'a, Result<Bytes>>) -> Self {
        Self { kept: KeptSource::new(entry, format), data: data.peekable() }
    }

    /// Takes the data for as long as it fits in memory, and says whether that was all of it. No
    /// data is lost if the future is dropped.
    pub(super) async fn keep_in_memory(&mut self, memory: &mut Portion) -> Result<bool> {
        loop {
            let taken = self.kept.spool.bytes as usize + LENGTH_BYTES;
            match Pin::new(&mut self.data).peek().await {
                None => return Ok(true),
                Some(Err(error)) => return Err(error.clone()),
                Some(Ok(message)) if taken + message.len() > MEMORY_BYTES => return Ok(false),
                Some(Ok(message)) => {
                    // A list that grows may hold twice its length.
                    memory.grow_to(2 * (taken + message.len())).await;
                    self.kept.append(message)?;
                }
            }
            self.data.next().await;
        }
    }
}

/// The data of a source that has come so far.
pub(super) struct KeptSource {
    /// What the log will say of it. Without the client's digest, it lacks one until [`Self::end`].
    pub entry: Load,
    pub format: SourceFormat,
    pub spool: Spool,
    /// The client gave neither an id nor a digest, so it may not know that equal data is skipped.
    pub is_anonymous: bool,
    /// The digest that the server takes, if the client gave none.
    digest: Option<Box<blake3::Hasher>>,
}

impl KeptSource {
    fn new(entry: Load, format: SourceFormat) -> Self {
        // Logs keep this digest to recognise the same data later, so it can never change.
        let mut hasher = blake3::Hasher::new();
        hasher.update(match format {
            SourceFormat::ArrowIpc => b"arrow_ipc\n",
            SourceFormat::JsonLines => b"json_lines\n",
        });
        let digest = entry.digest.is_empty().then(|| hasher.into());
        Self {
            is_anonymous: entry.id.is_empty(),
            entry,
            format,
            spool: Spool::new(MEMORY_BYTES),
            digest,
        }
    }

    pub fn append(&mut self, message: &[u8]) -> Result<()> {
        if self.spool.bytes + message.len() as u64 > MAX_KEPT_BYTES {
            return Err(invalid!(
                "a source of JSON Lines, or one without a digest, may have {} GiB; split it into \
                 several sources, or send Arrow IPC with a digest",
                MAX_KEPT_BYTES >> 30
            ));
        }
        self.digest.iter_mut().for_each(|digest| _ = digest.update(message));
        match self.format {
            SourceFormat::ArrowIpc => self.spool.append_message(message),
            SourceFormat::JsonLines => self.spool.append(message),
        }
    }

    /// Completes the entry, once all the data has come.
    pub fn end(&mut self) {
        if let Some(digest) = self.digest.take() {
            self.entry.digest = digest.finalize().to_string();
        }
        if self.entry.id.is_empty() {
            self.entry.id.clone_from(&self.entry.digest);
        }
    }

    /// Gives `sink` all the rows, and returns the notes on them and those left out. Reading JSON takes long
    /// before it yields a row, so it asks `is_abandoned` whether to go on.
    pub fn read(
        &self,
        reading: &Options,
        is_abandoned: &(dyn Fn() -> bool + Sync),
        mut sink: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<(Vec<Message>, Vec<RejectedRow>)> {
        if self.format == SourceFormat::JsonLines {
            let open = || Ok(self.spool.reader(is_abandoned));
            return quadrat_input::json_rows(open, reading, sink);
        }
        let mut position = 0;
        while position < self.spool.bytes {
            let message;
            (message, position) = self.spool.message_at(position)?;
            ipc::decode(message)?.into_iter().try_for_each(&mut sink)?;
        }
        Ok(Default::default())
    }

    /// The rows that were left out when the table took this same source.
    pub fn rejected_before(
        &self,
        table: &Table,
        columns: &Columns,
        reading: &Options,
    ) -> Result<Vec<RejectedRow>> {
        match table
            .loads
            .get(&self.entry.id)
            .filter(|held| reading.has_rejects && !held.rejected.is_empty())
        {
            None => Ok(Vec::new()),
            Some(held) => {
                let open = || Ok(self.spool.reader(&|| false));
                quadrat_input::rejected_before(open, &guided_by(columns, reading), &held.rejected)
            }
        }
    }
}

/// What the log keeps of rejected rows. It keeps no causes, since those quote values.
pub fn numbers_of(rejected: &[RejectedRow]) -> Vec<Range<u64>> {
    let runs = rejected.chunk_by(|row, next| row.number + 1 == next.number);
    runs.map(|run| run[0].number..run[0].number + run.len() as u64).collect()
}

/// The client's options for reading, with the types that the table's columns already have.
pub fn guided_by(columns: &Columns, reading: &Options) -> Options {
    let (existing, time) = (columns.filled(), columns.time().map(str::to_owned));
    let (actor, has_fixed_columns) = (Some(columns.actor().to_owned()), columns.is_fixed);
    // Otherwise the table refuses the whole input, and says which of the two the name is.
    let reserved_names = if reading.has_rejects { columns.reserved_names() } else { Vec::new() };
    Options {
        existing,
        actor,
        time,
        has_fixed_columns,
        reserved_names,
        is_batch: true,
        ..reading.clone()
    }
}

/// A batch in Quadrat's types, as those of the table's columns guide.
pub fn normalize(batch: &RecordBatch, columns: &Columns) -> Result<(RecordBatch, Vec<Message>)> {
    let reading = Options { time: None, ..guided_by(columns, &Options::default()) };
    quadrat_input::normalize(batch, &reading)
}

/// Names the source in an error.
pub fn blame(load: &Load, error: Error) -> Error {
    match &*load.name {
        "" => error,
        name => error.context(name.replace(char::is_control, " ")),
    }
}

#[cfg(test)]
mod tests {
    use super::SourceFormat::{ArrowIpc, JsonLines};
    use super::*;

    fn unnamed() -> Load {
        Load::new(String::new(), String::new(), String::new())
    }

    fn digest(format: SourceFormat, messages: &[&str]) -> String {
        let mut source = KeptSource::new(unnamed(), format);
        messages.iter().for_each(|data| source.append(data.as_bytes()).unwrap());
        source.end();
        source.entry.digest
    }

    /// The expected values are from Python's `blake3`.
    #[test]
    fn digests_never_change() {
        let lines = "729a151d92a1388fa6ef69d3ccd5948896be49fba9069dac90c0d7a440058ee7";
        assert_eq!(digest(JsonLines, &["{\"user\":1}\n{\"user\":2}\n"]), lines);
        assert_eq!(digest(JsonLines, &["{\"us", "er\":1}\n{\"user\":2}\n"]), lines);
        assert_eq!(
            digest(ArrowIpc, &["abc", "def"]),
            "9754ff1c5db23675c22cf9db4a7b215bd0d80db8ebd57517817f602a337e1a70"
        );
        assert_eq!(
            digest(JsonLines, &[]),
            "dff4d272f9b148a1a5a969a0948f0b01dc12fa7845b2f7a33fe30e494265cb60"
        );
    }

    #[test]
    fn a_source_has_a_limit() {
        let mut source = KeptSource::new(unnamed(), JsonLines);
        source.spool.bytes = MAX_KEPT_BYTES - 2;
        source.append(b"{}").unwrap();
        assert!(source.append(b"\n").unwrap_err().to_string().contains("may have 16 GiB"));
    }
}
