//! A shard's part of a load: its rows become Parquet files in the store.
//!
//! Each file is indexed before it is reported. So a load that is acknowledged can be queried at
//! once, and a full cache disk fails the load rather than the table.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use quadrat_core::{Error, Result, invalid, ipc};
use quadrat_proto::internal::write_request::Step;
use quadrat_proto::internal::{WriteRequest, WriteResponse};
use quadrat_service::from_status;
use quadrat_service::resources::{Reservation, patiently};
use quadrat_store::{FileWriter, NewFile, Unreported, blocking};
use tokio::task::JoinSet;
use tonic::Streaming;

use crate::ShardServer;
use crate::build::{InHand, Owner};

/// A write that takes less never waits for memory.
const SMALL_WRITE_BYTES: usize = 2 << 20;

pub(crate) async fn write(
    server: &ShardServer,
    mut steps: Streaming<WriteRequest>,
) -> Result<WriteResponse> {
    let Step::Start(start) = next(&mut steps).await? else {
        return Err(invalid!("a write must begin with its start"));
    };
    server.check_identity(start.identity.as_ref())?;
    let table = start.table.unwrap_or_default();
    let uuid = table.uuid.parse().map_err(|_| invalid!("`{}` is not a UUID", table.uuid))?;
    let time = Some(start.time).filter(|time| !time.is_empty());
    let mut files = Files {
        server,
        start_version: table.version,
        unreported: server.store.unreported(&table.name),
        owner: Owner { name: table.name, uuid, actor: start.actor, time },
        open: None,
        in_hand: None,
        memory: server.resources.reserve(),
        is_admitted: false,
        finishing: JoinSet::new(),
    };
    loop {
        match next(&mut steps).await? {
            Step::Batch(step) => {
                for batch in ipc::decode(step.arrow_ipc)? {
                    files.write(&batch, step.load_tag).await?;
                }
            }
            Step::Finish(_) => return files.finish().await,
            Step::Start(_) => return Err(invalid!("a write has only one start")),
        }
    }
}

async fn next(steps: &mut Streaming<WriteRequest>) -> Result<Step> {
    let step = steps.message().await.map_err(from_status)?.and_then(|request| request.step);
    step.ok_or_else(|| Error::Cancelled("the load was abandoned".into()))
}

struct Files<'a> {
    server: &'a ShardServer,
    start_version: u64,
    unreported: Unreported,
    owner: Owner,
    open: Option<(SchemaRef, FileWriter)>,
    /// The open file's columns.
    in_hand: Option<InHand>,
    /// What the open file's writer holds.
    memory: Reservation,
    /// Whether it has once found room for more than a small load needs.
    is_admitted: bool,
    /// Each gives its file's entry for the commit, once the file is indexed.
    finishing: JoinSet<Result<String>>,
}

impl Files<'_> {
    async fn write(&mut self, batch: &RecordBatch, load_tag: u64) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let fits = |(schema, writer): &(SchemaRef, FileWriter)| {
            schema == batch.schema_ref() && !writer.is_full()
        };
        if !self.open.as_ref().is_some_and(fits) {
            self.close().await?;
        }
        let (_, writer) = match &mut self.open {
            Some(open) => open,
            none => {
                let file = NewFile {
                    table_name: self.owner.name.clone(),
                    table_uuid: self.owner.uuid,
                    start_version: self.start_version,
                    slots: self.server.catalog.builder.slots.clone(),
                    time: self.owner.time.clone(),
                };
                let writer = self.server.store.file_writer(file, batch.schema())?;
                self.in_hand = InHand::new(batch.schema_ref(), &self.server.resources);
                none.insert((batch.schema(), writer))
            }
        };
        let (mut in_hand, rows) = (self.in_hand.take(), batch.clone());
        let keeping = blocking(move || {
            in_hand.iter_mut().for_each(|in_hand| in_hand.push(&rows));
            Ok(in_hand)
        });
        ((), self.in_hand) = tokio::try_join!(writer.write(batch, load_tag), keeping)?;

        let needed = writer.memory_bytes();
        if !self.is_admitted && needed > SMALL_WRITE_BYTES {
            patiently(self.memory.grow_when_free(needed.saturating_sub(self.memory.bytes())))
                .await?;
            self.is_admitted = true;
        } else if !self.memory.grow_for_load(needed.saturating_sub(self.memory.bytes()))
            && self.is_admitted
        {
            // Loads that waited midway could wait for each other, so this one makes do with less.
            writer.end_row_group().await?;
        }
        self.memory.set_for_load(writer.memory_bytes());
        Ok(())
    }

    async fn close(&mut self) -> Result<()> {
        let Some((_, writer)) = self.open.take() else { return Ok(()) };
        let file = writer.finish().await?;
        self.memory.set_for_load(0);
        self.unreported.add(file.clone());
        let (catalog, owner) = (self.server.catalog.clone(), self.owner.clone());
        let in_hand = self.in_hand.take();
        self.finishing.spawn(async move {
            let entry = serde_json::to_string(&file).map_err(|e| Error::Internal(e.to_string()))?;
            catalog.index_new(&owner, &file.into(), in_hand).await.map(|()| entry)
        });
        Ok(())
    }

    async fn finish(mut self) -> Result<WriteResponse> {
        self.close().await?;
        let files = self.finishing.join_all().await.into_iter().collect::<Result<_>>()?;
        self.unreported.keep();
        Ok(WriteResponse { files })
    }
}
