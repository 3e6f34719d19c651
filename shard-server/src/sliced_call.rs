//! The shard's end of a scan in slices. One job answers them all, and leaves its core while it waits
//! to be asked for the next.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use quadrat_core::{Result, invalid};

use quadrat_proto::internal::SliceRequest;
use quadrat_service::resources::{Job, Reservation};
use quadrat_sketch::HASH_END;
use quadrat_store::Table;
use tokio::runtime::Handle;
use tokio::time::timeout_at;
use tonic::Streaming;

use crate::catalog::{Catalog, tampered};
use crate::index::Segment;
use crate::scan::{self, Reply, Slicer};

pub(crate) struct SlicedCall {
    pub table: Arc<Table>,
    pub segments: Vec<Arc<Segment>>,
    pub catalog: Arc<Catalog>,
    pub scan: Vec<u8>,
    pub of_groups: bool,
    pub deadline: Instant,
    pub memory: Reservation,
    pub runtime: Handle,
}

impl SlicedCall {
    /// Answers the `first` slice, and then each that is asked for.
    pub fn serve(
        &self,
        job: &Job,
        first: Range<u64>,
        mut requests: Streaming<SliceRequest>,
        send: impl Fn(Reply),
    ) -> Result<()> {
        self.check_sound()?;
        let serve = |answer: Slicer| {
            let mut next = Some(first);
            while let Some(slice) = next {
                if slice.start > slice.end || slice.end > HASH_END {
                    return Err(invalid!("a slice has no such hashes"));
                }
                let (is_last, reply) = (slice.end == HASH_END, answer(slice)?);
                self.check_sound()?;
                send(reply);
                next = if is_last { None } else { job.wait(|| self.next_slice(&mut requests)) };
            }
            Ok(())
        };
        let Self { table, segments, memory, .. } = self;
        let request = scan::Request {
            scan: &quadrat_proto::decode_scan(&self.scan, |bytes| memory.grow(bytes))?,
            schema: &table.schema,
            segments,
            other_tables: &[],
            job,
            memory,
        };
        let outcome = request.answer_slices(self.of_groups, serve);
        self.check_sound().and(outcome)
    }

    /// `None` if the caller has gone, or its time is up.
    fn next_slice(&self, requests: &mut Streaming<SliceRequest>) -> Option<Range<u64>> {
        let next = async { timeout_at(self.deadline.into(), requests.message()).await };
        let request = self.runtime.block_on(next).ok()?.ok()??;
        Some(request.start..request.end)
    }

    /// After a failure the merge server asks again, and the segment is then rebuilt.
    fn check_sound(&self) -> Result<()> {
        if self.segments.iter().any(|segment| segment.is_tampered()) {
            self.catalog.forget_tampered();
            return Err(tampered());
        }
        Ok(())
    }
}
